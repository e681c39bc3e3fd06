import type { Inspector } from "../../queue/inspector.js";
import type { Letter } from "../../queue/source.js";
import {
  type BatchSize,
  type Controls,
  type Filter,
  type Reading,
  type Selected,
  type SelectResult,
  select,
} from "../select.js";
import type { DeadLetter, Readable } from "../store/store.js";
import type { RateLimiter } from "./rate-limiter.js";
import {
  type Destination,
  INTERRUPTED,
  isSameDestination,
  keyOf,
  type ReplayCounts,
  type SkipReason,
  type Tally,
} from "./report.js";
import type { RoutedMessage } from "./route.js";
import { checkTarget, Target, type TargetContext } from "./target.js";

export interface PassOptions<Message extends Letter = DeadLetter>
  extends Controls,
    Omit<TargetContext, "replayed" | "skipped" | "progressed" | "waiting"> {
  tally: Tally;
  /** Asked once for each selected message, in order. */
  route(selected: Selected<Message>): RoutedMessage | SkipReason | Promise<RoutedMessage | SkipReason>;
  /** Default: the session's. */
  inspector?: Pick<Inspector, "queue">;
  /** Why a selected message that could go must not. */
  holdBack?(letter: Letter): SkipReason | undefined;
  /** Makes it a dry run. It is told of each message that would be sent. */
  onWouldSend?(selected: Selected<Message>, destination: Destination): void;
  /** Told of each message as it is counted. Without `why`, its copy is safe in its target. */
  onOutcome?(letter: Letter, why?: SkipReason, destination?: Destination): void;
  /** Reads the next batch while one is on its way, unless something has to wait. */
  readsAhead?: boolean;
  limiter?: RateLimiter;
}

/** At the slowest pace that is not given up, this many messages still go within the broker's consumer timeout. */
const PACED_BATCH = 100;
const DRY_RUN: SkipReason = { reason: "dry-run", detail: "It would be replayed." };

/** One reading of a store, which takes each selected message to its target or leaves it, and counts the outcome. */
export class ReplayPass<Message extends Letter> {
  readonly #options: PassOptions<Message>;
  readonly #tally: Tally;
  readonly #context: TargetContext;
  readonly #targets = new Map<string, Target>();
  /** Skipped, and not yet given back. */
  readonly #skipped: Letter[] = [];
  /** What earlier passes had put in the tally. */
  readonly #before: ReplayCounts;
  readonly #counts = { limit: Number.POSITIVE_INFINITY, total: 0, scanned: 0, selected: 0, sent: 0 };
  #sending: Promise<PromiseSettledResult<void>[]> = Promise.resolve([]);
  #tooManyDied: string | undefined;

  constructor(options: PassOptions<Message>) {
    this.#options = options;
    this.#tally = options.tally;
    this.#before = { ...options.tally.counts };
    this.#context = {
      ...options,
      replayed: (destination, letter) => {
        this.#tally.replayed(destination);
        options.onOutcome?.(letter);
      },
      progressed: () => this.#showProgress(),
      skipped: (letter, why, destination) => this.#skip(letter, why, destination),
      waiting: ({ queue }) => this.#showProgress(queue ?? undefined),
    };
  }

  async run(store: Readable<Message>, filter: Filter<Message>): Promise<SelectResult> {
    const { id, session, signal, limiter, isResumable } = this.#options;
    this.#counts.limit = filter.limit ?? Number.POSITIVE_INFINITY;
    const options = {
      signal,
      runId: id,
      readOnly: this.#options.onWouldSend !== undefined,
      // A slow replay holds nothing that it leaves, so it can outlast the broker's consumer timeout.
      holdMs: limiter && 0,
      batchSize: (total: number, waiting: number) => this.#nextBatchSize(total, waiting),
      beforeClose: (hasFailed: boolean) => this.#end(hasFailed),
    };
    const result = await select(store, filter, options, (batch, reading) => this.#send(batch, reading));
    session.checkConnected();
    const unsettled = result.selected - this.#settled;
    if (unsettled > 0 && !isResumable) this.#tally.skipped(INTERRUPTED, undefined, unsettled);
    this.#showProgress();
    return { ...result, stopped: this.#tooManyDied ?? result.stopped };
  }

  get #settled(): number {
    return this.#tally.counts.selected - this.#before.selected;
  }

  get #isPaced(): boolean {
    return !this.#options.onWouldSend && [...this.#targets.values()].some(({ isSlow }) => isSlow);
  }

  async #nextBatchSize(total: number, waiting: number): Promise<BatchSize> {
    const { limiter, signal } = this.#options;
    this.#counts.total = total;
    this.#showProgress();
    const replayed = this.#tally.counts.replayed - this.#before.replayed;
    // Messages that are held are not in the queue's depth.
    this.#tooManyDied = await limiter?.before({ total: total - waiting, sent: this.#counts.sent, replayed }, signal);
    const most = this.#tooManyDied ? 0 : this.#isPaced ? PACED_BATCH : Number.POSITIVE_INFINITY;
    return { selected: Math.min(most, limiter?.batch ?? most), read: Math.min(most, limiter?.readAhead ?? most) };
  }

  async #send(batch: readonly Selected<Message>[], { scanned, leave }: Reading): Promise<void> {
    this.#counts.scanned = scanned;
    this.#counts.selected += batch.length;
    const byTarget = await this.#route(batch);
    // A message near its delivery limit must not be held while a target has no room.
    await leave(this.#skipped.splice(0));
    await this.#finishSending();
    this.#sending = Promise.allSettled([...byTarget].map(([target, messages]) => target.send(messages)));
    if (!this.#options.readsAhead || this.#options.limiter || this.#isPaced) await this.#finishSending();
    await leave(this.#skipped.splice(0));
  }

  /** Gives what each target is to get, and skips the rest. */
  async #route(batch: readonly Selected<Message>[]): Promise<Map<Target, RoutedMessage[]>> {
    const { route, holdBack, onWouldSend } = this.#options;
    const byTarget = new Map<Target, RoutedMessage[]>();
    let last: { destination: Destination; target: Target } | undefined;
    for (const selected of batch) {
      const { letter } = selected;
      const routed = route(selected);
      const message = routed instanceof Promise ? await routed : routed;
      if ("reason" in message) {
        this.#skip(letter, message);
        continue;
      }
      const { destination } = message;
      if (!last || !isSameDestination(last.destination, destination)) {
        last = { destination, target: this.#targets.get(keyOf(destination)) ?? (await this.#addTarget(destination)) };
      }
      const { target } = last;
      const obstacle = target.obstacleFor(message) ?? holdBack?.(letter);
      if (!obstacle) {
        this.#tally.resets.add(letter, message.resets);
        onWouldSend?.(selected, destination);
        this.#counts.sent++;
      }
      if (obstacle || onWouldSend) this.#skip(letter, obstacle ?? DRY_RUN, destination);
      else if (!byTarget.get(target)?.push(message)) byTarget.set(target, [message]);
    }
    return byTarget;
  }

  async #finishSending(): Promise<void> {
    for (const send of await this.#sending) if (send.status === "rejected") throw send.reason;
  }

  /** Every send has to end before the messages that are held go back, also when one of them fails. */
  async #end(hasFailed: boolean): Promise<void> {
    await this.#sending;
    for (const target of this.#targets.values()) target.close();
    if (!hasFailed) await this.#finishSending();
  }

  async #addTarget(destination: Destination): Promise<Target> {
    const { session, inspector = session.inspector } = this.#options;
    const target = new Target(this.#context, destination, await checkTarget(session, inspector, destination));
    this.#targets.set(keyOf(destination), target);
    return target;
  }

  #skip(letter: Letter, why: SkipReason, destination?: Destination): void {
    const { isResumable, session, onOutcome } = this.#options;
    this.#skipped.push(letter);
    if (why !== DRY_RUN) this.#tally.resets.withdraw(letter);
    if (isResumable && (why === INTERRUPTED || session.isLost)) return;
    this.#tally.skipped(why, destination);
    onOutcome?.(letter, why, destination);
  }

  #showProgress(waitingFor?: string): void {
    const { limit, total, scanned, selected } = this.#counts;
    const done = limit < total ? this.#settled : this.#settled + scanned - selected;
    this.#options.onProgress?.({ done, total: Math.min(limit, total), waitingFor });
  }
}
