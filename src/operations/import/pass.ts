import { randomUUID } from "node:crypto";
import { hasCode } from "../../errors.js";
import { tailCopy } from "../../message/copy.js";
import { UNKNOWN_FAILURE } from "../../message/failure.js";
import { HEADER } from "../../message/headers.js";
import type { Inspector, QueueKnowledge } from "../../queue/inspector.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import { LONG_TTL_MS } from "../replay/capacity.js";
import type { ReplayProgress } from "../replay/pass.js";
import { type SkipReason, Tally } from "../replay/report.js";
import type { RoutedMessage } from "../replay/routed-message.js";
import { Target, type TargetContext } from "../replay/target.js";
import { checkTarget } from "../replay/target-check.js";
import type { CheckedInput } from "./check.js";
import { LineSet } from "./line-set.js";
import { FileSource } from "./source.js";

export interface ImportPassOptions {
  to: string | undefined;
  dryRun: boolean;
  allowKeyChange: boolean;
  roomTimeoutMs: number;
  signal?: AbortSignal;
  onProgress?(progress: ReplayProgress): void;
}

const BATCH = 1000;
const DRY_RUN: SkipReason = { reason: "dry-run", detail: "It would be imported." };
const NOT_REACHED: SkipReason = { reason: "interrupted", detail: "The import was stopped." };
const IN_DOUBT: SkipReason = {
  reason: "refused",
  detail: "The connection was lost, so it may or may not have arrived.",
};

/** Takes each message of an export to its queue, at a replay's pace, and notes the lines that do not get there. */
export class ImportPass {
  readonly tally: Tally;
  /** The lines that were not imported, or in a dry run could not be. */
  readonly left: LineSet = new LineSet();
  readonly #inspector: Inspector;
  readonly #checked: CheckedInput;
  readonly #options: ImportPassOptions;
  readonly #run: TargetContext;
  readonly #targets = new Map<string, Target>();
  /** The line of each message that has no outcome yet. */
  readonly #open = new Map<Letter, number>();

  constructor(session: BrokerSession, inspector: Inspector, checked: CheckedInput, options: ImportPassOptions) {
    this.tally = new Tally(options.dryRun);
    this.#inspector = inspector;
    this.#checked = checked;
    this.#options = options;
    const { signal, roomTimeoutMs, allowKeyChange } = options;
    this.#run = {
      ...{ id: randomUUID(), session, signal, roomTimeoutMs, allowKeyChange },
      copyOf: (letter, route) =>
        tailCopy(letter, route, {
          [HEADER.arrivalKey]: route.routingKey === letter.routingKey ? undefined : letter.routingKey,
        }),
      replayed: (destination, letter) => {
        this.#open.delete(letter);
        this.tally.replayed(destination);
        this.#showProgress();
      },
      stayed: (letter, stay, destination) => {
        const line = this.#open.get(letter);
        this.#open.delete(letter);
        if (line !== undefined && stay !== DRY_RUN) this.left.add(line);
        this.tally.skipped(stay.reason === "interrupted" ? NOT_REACHED : stay, destination);
        this.#showProgress();
      },
      waiting: ({ queue }) => this.#showProgress(queue ?? undefined),
    };
  }

  /** Gives the reason why it ended early, or `null`. A lost connection is such a reason: the lines must be named. */
  async run(): Promise<{ stopped: string | null; unreachable: boolean }> {
    const { signal } = this.#options;
    const source = new FileSource(this.#checked);
    let lost: string | undefined;
    try {
      while (!signal?.aborted && (await this.#sendBatch(source))) this.#run.session.checkConnected();
    } catch (error) {
      if (hasCode(error, "UNREACHABLE")) lost = error.message;
      else if (!signal?.aborted || error !== signal.reason) throw error;
    } finally {
      for (const target of this.#targets.values()) target.close();
      await source.close();
    }
    for (const line of this.#open.values()) this.left.add(line);
    if (this.#open.size > 0) this.tally.skipped(lost ? IN_DOUBT : NOT_REACHED, undefined, this.#open.size);
    const unread = source.total - source.given.count;
    if (unread > 0) {
      this.left.add(source.given.line + 1, this.#checked.lastLine, unread);
      this.tally.skipped(NOT_REACHED, undefined, unread);
    }
    const early = unread > 0 ? `Stopped after ${source.given.count} of ${source.total} messages.` : null;
    return { stopped: lost ?? source.shortfall ?? early, unreachable: lost !== undefined };
  }

  /** False at the end of the source. */
  async #sendBatch(source: FileSource): Promise<boolean> {
    const batch = await source.next(BATCH);
    for (const letter of batch) this.#open.set(letter, letter.line);
    const loads = new Map<Target, RoutedMessage[]>();
    for (const letter of batch) {
      const queue = this.#options.to ?? letter.queue;
      const target = await this.#targetFor(queue);
      const parcel = parcelFor(letter, queue, await this.#inspector.queue(queue));
      const stay = target.obstacleFor(parcel) ?? (this.#options.dryRun ? DRY_RUN : undefined);
      if (stay) this.#run.stayed(letter, stay, parcel.destination);
      else if (!loads.get(target)?.push(parcel)) loads.set(target, [parcel]);
    }
    const sends = await Promise.allSettled([...loads].map(([target, parcels]) => target.send(parcels)));
    for (const send of sends) if (send.status === "rejected") throw send.reason;
    return batch.length > 0;
  }

  async #targetFor(queue: string): Promise<Target> {
    const destination = { exchange: null, queue };
    const inspector = { queue: (name: string) => this.#inspector.queue(name).then(withoutRetention) };
    const target =
      this.#targets.get(queue) ??
      new Target(this.#run, destination, await checkTarget(this.#run.session, inspector, destination));
    this.#targets.set(queue, target);
    return target;
  }

  #showProgress(waitingFor?: string): void {
    this.#options.onProgress?.({ done: this.tally.counts.selected, total: this.#checked.total, waitingFor });
  }
}

function parcelFor(letter: Letter, queue: string, { settings }: QueueKnowledge): RoutedMessage {
  const diesByKey = settings.deadLetterExchange !== undefined && settings.deadLetterRoutingKey === undefined;
  const course = { destination: { exchange: null, queue }, routingKey: letter.routingKey, diesByKey };
  return { ...course, failure: UNKNOWN_FAILURE, letter, fresh: letter, resets: [] };
}

/**
 * A long TTL is how many a DLQ limits its age, and a DLQ has no consumer. A replay would not send there, but an import
 * takes nothing out of its file, and has to be able to undo a discard.
 */
function withoutRetention(knowledge: QueueKnowledge): QueueKnowledge {
  const { settings } = knowledge;
  const isLong = (settings.messageTtlMs ?? 0) >= LONG_TTL_MS;
  return isLong ? { ...knowledge, settings: { ...settings, messageTtlMs: undefined } } : knowledge;
}
