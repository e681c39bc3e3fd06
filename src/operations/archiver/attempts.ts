import { randomUUID } from "node:crypto";
import type { QueueCounts } from "../../amqp/channel.js";
import {
  type Attempts,
  beginAttempt,
  endAttempt,
  forgetAttempts,
  listStops,
  type Reader,
  readAttempts,
  recordProgress,
  resumeReading,
  type Stop,
  stopReading,
} from "../../archive/attempts.js";
import type { Archive, Writing } from "../../archive/database.js";
import { type Caller, lacksReason } from "../../auth/caller.js";
import { ReasonRequired } from "../../auth/reason.js";
import { copyThreshold } from "../../queue/delivery-count.js";
import type { QueueKnowledge } from "../../queue/inspector.js";

const MOST_ATTEMPTS = { known: 5, unsure: 2 };
/**
 * A returned message goes behind those returned before it, and storing them clears the count. So it can come back
 * twice more than the count says: once with a whole window, and once alone.
 */
const UNCOUNTED_RETURNS = 2;
/** Years of attempts would not use up so many deliveries. */
const OUT_OF_REACH = 100_000_000;

/**
 * For how long an attempt that has not ended must leave waiting messages unstored before it is taken to have failed.
 * While the queue has a consumer, that may be its own: the broker needs up to a minute to notice a dead connection.
 */
export const FAILED_AFTER_MS = { withoutConsumer: 1000, withConsumer: 120_000 };

/** How many attempts in a row may fail on a queue. Infinity where it is known to have no delivery limit. */
export function attemptsAllowed(knowledge: QueueKnowledge): number {
  if (copyThreshold(knowledge) >= OUT_OF_REACH) return Number.POSITIVE_INFINITY;
  // Looks can have used up half of a message's returns, so only the other half is ours.
  const spare = copyThreshold({ ...knowledge, known: "everything" }) - UNCOUNTED_RETURNS;
  return Math.max(1, Math.min(spare, knowledge.known === "everything" ? MOST_ATTEMPTS.known : MOST_ATTEMPTS.unsure));
}

/** What has happened, and how to go on. */
export function describeStop({ id, queue, reader, attempts }: Stop): string {
  const what = reader === "archiver" ? `Archiving "${queue}" has stopped` : `Looks at "${queue}" have stopped`;
  const tries = attempts === 1 ? "an attempt" : `${attempts} attempts in a row`;
  const commands = reader === "archiver" ? '"lazaret archive" or "lazaret serve"' : '"lazaret serve"';
  return (
    `${what}: ${tries} broke off, and each brings a message nearer to the queue's delivery limit. Check the link to ` +
    `the broker and the process's memory, above all with large messages. Then resume it in the console, or add ` +
    `the option "resume" ${id} to ${commands}.`
  );
}

/**
 * Counts attempts to read a queue, in the archive. A delivery is used up even when the link breaks or the process dies
 * before it has arrived, so an attempt is counted before it begins, and taken off the count when it ends in order.
 *
 * Of the processes that share an archive, one reads a queue at a time. Otherwise one's progress on other messages
 * would hide that another keeps failing on the same one.
 */
export class AttemptCounter {
  /** The stop that was in force at the last `begin`. */
  stop: Stop | undefined;
  /** Whether the attempt under way follows one that failed. */
  isRetry = false;
  readonly #archive: Archive;
  readonly #reader: Reader;
  #id: string | undefined;
  #isLatest = true;
  /** An attempt that has ended, or never began, and that the archive may still count. */
  #toEnd: string | undefined;
  /** Since when messages have been waiting while the count stayed at this version. */
  #unchanged: { version: number; since: number } | undefined;

  constructor(archive: Archive, reader: Reader) {
    this.#archive = archive;
    this.#reader = reader;
  }

  /** False once another process has taken over, as far as the last `recordProgress` or `refresh` showed. */
  get isLatest(): boolean {
    return this.#isLatest;
  }

  /**
   * True once an attempt is counted, and deliveries may be taken. False where reading has stopped, or has to wait: ask
   * again later. Without `counts`, the queue is taken to hold messages and an unfinished attempt to have failed.
   */
  async begin(allowed: number, counts?: QueueCounts): Promise<boolean> {
    const [archive, reader] = [this.#archive, this.#reader];
    await this.#recordEnd();
    this.#id = undefined;
    this.#isLatest = true;
    const seen = await readAttempts(archive.db, reader);
    const isCounted = Number.isFinite(allowed);
    this.isRetry = isCounted && seen.count > 0;
    if (!isCounted) {
      if (seen.count > 0) await forgetAttempts(archive, reader);
      this.stop = undefined;
      return true;
    }
    if (seen.stop_id === null) {
      this.stop = undefined;
      if (counts && this.#mustWait(seen, allowed, counts)) return false;
      if (seen.count < Math.max(allowed, seen.allowed)) return this.#count(seen);
      await stopReading(archive, reader, seen);
    }
    [this.stop] = await listStops(archive, reader);
    return false;
  }

  /**
   * Call it in the transaction that stores what the attempt has read. It clears the earlier attempts, unless the queue
   * delays returns: there, other messages pass the one that they failed on.
   */
  async recordProgress(trx: Writing, { delaysReturns }: Pick<QueueKnowledge, "delaysReturns"> = {}): Promise<void> {
    if (this.#id === undefined) return;
    this.#isLatest = await recordProgress(trx, this.#reader, this.#id, { forget: !delaysReturns });
  }

  /** Brings `isLatest` up to date. It always asks the archive, so it also finds out when that is lost. */
  async refresh(): Promise<void> {
    const { latest } = await readAttempts(this.#archive.db, this.#reader);
    this.#isLatest = this.#id === undefined || this.#id === latest;
  }

  /** The attempt has used up no delivery. Never fails: where the archive is down, the next `begin` records it. */
  async end(): Promise<void> {
    this.#toEnd ??= this.#id;
    this.#id = undefined;
    await this.#recordEnd().catch(() => {});
  }

  #mustWait({ count, latest, version }: Attempts, allowed: number, { ready, consumers }: QueueCounts): boolean {
    if (ready === 0) {
      this.#unchanged = undefined;
      // A consumer on an empty queue has to be counted, so it is started only where its loss would stop nothing.
      return count > 0 || allowed === 1;
    }
    if (latest === null) return false;
    if (this.#unchanged?.version !== version) this.#unchanged = { version, since: performance.now() };
    const patienceMs = consumers > 0 ? FAILED_AFTER_MS.withConsumer : FAILED_AFTER_MS.withoutConsumer;
    return performance.now() - this.#unchanged.since < patienceMs;
  }

  async #count(seen: Attempts): Promise<boolean> {
    const id = randomUUID();
    // A write that fails may have been committed all the same.
    this.#toEnd = id;
    await beginAttempt(this.#archive, this.#reader, seen, id);
    const { latest } = await readAttempts(this.#archive.db, this.#reader);
    this.#toEnd = undefined;
    if (latest === id) this.#id = id;
    return latest === id;
  }

  async #recordEnd(): Promise<void> {
    if (this.#toEnd !== undefined) await endAttempt(this.#archive, this.#reader, this.#toEnd);
    this.#toEnd = undefined;
  }
}

/**
 * Resumes those of these stops that are in force and that `covers`. An id names one stop and never a
 * later one, so a flag that stays in a restarting command line does nothing. Gives a warning for each id that is not.
 */
export async function resumeStops(
  archive: Archive,
  ids: readonly string[],
  actor: Caller,
  covers: (stop: Stop) => boolean,
): Promise<string[]> {
  const warnings: string[] = [];
  for (const id of new Set(ids)) {
    const stop = (await listStops(archive)).find((each) => each.id === id && covers(each));
    // A warning and no error, since a service must start all the same.
    if (stop && lacksReason(actor, stop)) {
      warnings.push(`Stop ${id} was not resumed. ${new ReasonRequired(stop).message}`);
      continue;
    }
    if (stop && (await resumeReading(archive, stop, actor))) continue;
    warnings.push(
      `Giving the option "resume" ${id} did nothing, since no stop with that id is in force here. Leave it out.`,
    );
  }
  return warnings;
}
