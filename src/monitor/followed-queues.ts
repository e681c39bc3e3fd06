import type { QueueCounts } from "../amqp/channel.js";
import { matchesPattern } from "../name-pattern.js";
import type { Model } from "../topology/model/model.js";
import { whyNotDlq, whyNotDrained } from "./dlq-rule.js";

/** An entry of `archive` or `watch`, or a queue that one stands for. */
export interface NamedQueue {
  name: string;
  archived: boolean;
}

/** What one poll saw. `model` is undefined unless the management API answered in this very poll. */
export interface Poll {
  model: Model | undefined;
  counts: ReadonlyMap<string, QueueCounts | "missing">;
  at: number;
}

/** A line for the log. */
export interface Notice {
  level: "info" | "warn";
  queue?: string;
  text: string;
}

/** For each vhost. An archived queue takes two connections. */
export const MOST_BY_PATTERN = 500;
/** Somebody else's consumer may only be restarting. */
export const CONSUMER_AWAY_MS = 600_000;

const NO_VIEW = "The management API does not answer, so the patterns in the config take no new queue.";

/** Decides from poll to poll which queues of a vhost the config's names and patterns stand for. It does no I/O. */
export class FollowedQueues {
  #entries: readonly NamedQueue[] = [];
  /** Entries with a `*` that are the name of a real queue, and so are no patterns. */
  readonly #literal = new Set<string>();
  /** What the patterns have taken, and whether it is archived. */
  #taken = new Map<string, boolean>();
  /** Queues that could be drained at the last poll. They are taken if the next one agrees. */
  #candidates = new Set<string>();
  /** When each queue was last seen with a consumer other than Lazaret. */
  readonly #consumedAt = new Map<string, number>();
  /** The last notice about each queue, or under "" about the vhost, so that none is repeated. */
  #said = new Map<string, string>();
  #isCurrent = false;
  #hasNewCandidates = false;

  constructor(entries: readonly NamedQueue[]) {
    this.configure(entries);
  }

  /** Replaces the config's entries, and keeps what is known. What no pattern matches any more is let go at once. */
  configure(entries: readonly NamedQueue[]): void {
    this.#entries = entries;
    for (const [name, archived] of this.#taken) {
      if (!this.#matches(name, archived)) this.#taken.delete(name);
    }
  }

  /** The exact names, and then what the patterns have taken. */
  get queues(): NamedQueue[] {
    const all = new Map(this.#exact().map(({ name, archived }) => [name, archived]));
    for (const [name, archived] of this.#taken) all.set(name, archived || all.get(name) === true);
    return [...all].map(([name, archived]) => ({ name, archived }));
  }

  /** The queues to count over AMQP in the next poll. Without the API, only that shows a queue with a `*` in its name. */
  get toCount(): string[] {
    const unsure = this.#isCurrent ? [] : this.#patterns();
    return [...new Set([...[...this.queues, ...unsure].map(({ name }) => name), ...this.#candidates])];
  }

  /** Whether a queue waits for a second poll. */
  get hasNewCandidates(): boolean {
    return this.#hasNewCandidates;
  }

  /** What cannot be followed now, in sentences. */
  get notes(): string[] {
    return !this.#isCurrent && this.#patterns().length > 0 ? [NO_VIEW] : [];
  }

  /** Tells it of queues that exist or did exist. An entry that is exactly such a name is never a pattern again. */
  noteRealQueues(isReal: (name: string) => boolean): void {
    for (const { name } of this.#patterns()) if (isReal(name)) this.#literal.add(name);
    this.configure(this.#entries);
  }

  /** Takes and lets go of queues, and gives what is new for the log. */
  update(poll: Poll): Notice[] {
    const before = [...this.#taken.keys()];
    const notices = this.#follow(poll);
    const letGo = before.filter((name) => !this.#taken.has(name));
    const text = "A pattern lets go of this queue, which is gone or no longer qualifies";
    return [...letGo.map((queue): Notice => ({ level: "info", queue, text })), ...notices];
  }

  #follow(poll: Poll): Notice[] {
    const { model, counts, at } = poll;
    this.noteRealQueues((name) => model?.queues.has(name) === true || typeof counts.get(name) === "object");
    this.#isCurrent = model !== undefined;
    this.#hasNewCandidates = false;
    if (!model) {
      this.#candidates.clear();
      // It may come back as another kind of queue.
      for (const name of this.#taken.keys()) if (counts.get(name) === "missing") this.#taken.delete(name);
      return this.notes.flatMap((text) => this.#once({ level: "warn", text }));
    }
    for (const name of this.#consumedAt.keys()) if (!model.queues.has(name)) this.#consumedAt.delete(name);
    for (const queue of model.queues.values()) if (queue.counts.otherConsumers) this.#consumedAt.set(queue.name, at);
    for (const name of this.#said.keys()) if (!model.queues.has(name)) this.#said.delete(name);
    return this.#choose(model, poll).flatMap((notice) => this.#once(notice));
  }

  #choose(model: Model, poll: Poll): Notice[] {
    const exact = new Map(this.#exact().map(({ name, archived }) => [name, archived]));
    const patterns = this.#patterns();
    const [before, earlierCandidates] = [this.#taken, this.#candidates];
    [this.#taken, this.#candidates] = [new Map(), new Set()];
    const notices: Notice[] = [];
    let room = MOST_BY_PATTERN;
    // Those that are archived come first, so that a new queue does not push one of them past the limit.
    for (const queue of new Set([...[...before.keys()].filter((name) => before.get(name)), ...model.queues.keys()])) {
      const matching = patterns.filter(({ name }) => matchesPattern(name, queue));
      // An exact name under "watch" keeps a queue out of the archive's patterns.
      if (matching.length === 0 || exact.has(queue) || !model.queues.has(queue)) continue;
      const isToDrain = matching.some(({ archived }) => archived);
      const notDlq = whyNotDlq(model, queue, this.#consumedAt);
      if (notDlq === undefined && matching.some(({ archived }) => !archived)) this.#taken.set(queue, false);
      const full = room > 0 ? undefined : `patterns archive at most ${MOST_BY_PATTERN} queues of a vhost`;
      const reason = isToDrain ? (this.#whyNotDrained(model, queue, poll.at) ?? full) : notDlq;
      const [key, verb] = isToDrain ? ["archive", "archived"] : ["watch", "watched"];
      if (reason !== undefined) {
        const text = `A pattern matches this queue, but it is not ${verb}: ${reason}. If it is a DLQ, list its exact name under "${key}".`;
        notices.push({ level: "warn", queue, text });
        continue;
      }
      if (isToDrain) room--;
      // One poll's requests are not of one instant, and an application declares its queues one by one.
      const isSure = before.get(queue) || (earlierCandidates.has(queue) && hasNoUnlistedConsumer(model, queue, poll));
      if (isToDrain && !isSure) {
        this.#candidates.add(queue);
        this.#hasNewCandidates ||= !earlierCandidates.has(queue);
        continue;
      }
      this.#taken.set(queue, isToDrain);
      notices.push({ level: "info", queue, text: `A pattern matches this queue, and it is ${verb}` });
    }
    return notices;
  }

  #whyNotDrained(model: Model, queue: string, at: number): string | undefined {
    const reason = whyNotDrained(model, queue, this.#consumedAt);
    const mayComeBack = at - (this.#consumedAt.get(queue) ?? Number.NEGATIVE_INFINITY) < CONSUMER_AWAY_MS;
    return reason ?? (mayComeBack ? "somebody else consumed it in the last 10 minutes" : undefined);
  }

  #once(notice: Notice): Notice[] {
    const { queue = "", text } = notice;
    if (this.#said.get(queue) === text) return [];
    this.#said.set(queue, text);
    return [notice];
  }

  #matches(queue: string, archived: boolean): boolean {
    if (this.#exact().some(({ name }) => name === queue)) return false;
    return this.#patterns().some((entry) => entry.archived === archived && matchesPattern(entry.name, queue));
  }

  #patterns(): NamedQueue[] {
    return this.#entries.filter(({ name }) => name.includes("*") && !this.#literal.has(name));
  }

  #exact(): NamedQueue[] {
    return this.#entries.filter(({ name }) => !name.includes("*") || this.#literal.has(name));
  }
}

/** The API lists a consumer some seconds late, and AMQP counts it at once. */
function hasNoUnlistedConsumer(model: Model, queue: string, { counts }: Poll): boolean {
  const now = counts.get(queue);
  return typeof now === "object" && now.consumers <= (model.queue(queue).counts.consumers ?? 0);
}
