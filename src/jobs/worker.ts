import type { Archive } from "../archive/database.js";
import { hasCode, LazaretError, messageOf } from "../errors.js";
import { attemptsAllowed } from "../operations/archiver/attempts.js";
import type { QueueKnowledge } from "../queue/inspector.js";
import type { BrokerAccess } from "../queue/session.js";
import { backoff, pause } from "../waiting.js";
import { freeze } from "./freeze.js";
import { JobJournal } from "./journal.js";
import { endLease } from "./lease.js";
import { type JobControls, send } from "./send.js";
import { type Ending, end, planned } from "./transitions.js";

export interface Turn extends JobControls {
  archive: Archive;
  broker: BrokerAccess;
  /** Called after each commit. */
  onSaved?(): void;
}

const HEARTBEAT_MS = 500;
const LONGEST_RETRY_MS = 5000;

/**
 * One turn at a job: it freezes the selection, or sends. It does nothing where the job needs no work or has a worker.
 * An error that ends the job is stored as its problem, and also thrown.
 */
export async function work(id: number, turn: Turn): Promise<void> {
  const books = await JobJournal.open(turn.archive, id, () => turn.onSaved?.());
  if (!books) return;
  const signal = AbortSignal.any([turn.signal, books.signal]);
  let result: Ending | "planned" | undefined;
  try {
    result = await persist(
      books,
      { ...turn.broker, countRead: (knowledge) => countRead(books, knowledge) },
      { ...turn, signal },
    );
  } catch (error) {
    result = { state: "failed", problem: messageOf(error) };
    throw error;
  } finally {
    await books.save(async (record, trx) => {
      await endLease(record, trx);
      if (record.finishedAt !== null || result === undefined) return;
      if (result !== "planned") return end(record, trx, result);
      await planned(record, trx);
    });
  }
}

/** A scan that breaks off uses up a delivery of what it held, so a job does not try again for ever. */
async function countRead(books: JobJournal, knowledge: QueueKnowledge): Promise<() => void> {
  const { standing } = books;
  const broken = standing.brokenReads ?? 0;
  if (broken >= attemptsAllowed(knowledge)) {
    throw new LazaretError(
      "UNSAFE",
      `Reading "${books.record.request.queue}" keeps breaking off, and each try brings a message nearer to the queue's ` +
        "delivery limit. Check the link to the broker and the process's memory, and then plan the replay again.",
    );
  }
  standing.brokenReads = broken + 1;
  await books.save();
  return () => {
    standing.brokenReads = 0;
  };
}

/** Waits out outages, unless somebody is waiting for the answer: at a command, or at a plan that is not started. */
async function persist(
  books: JobJournal,
  broker: BrokerAccess,
  controls: JobControls,
): Promise<Ending | "planned" | undefined> {
  const { signal } = controls;
  const step = books.record.state === "planning" ? freeze : send;
  let unsaved = new AbortController();
  // Work whose outcomes cannot be stored, and whose lease cannot be renewed, must not go on.
  const heartbeat = setInterval(() => books.save().catch((error: unknown) => unsaved.abort(error)), HEARTBEAT_MS);
  try {
    for (let failures = 0; !signal.aborted; failures++) {
      const done = books.tally.counts.selected;
      unsaved = new AbortController();
      try {
        const result = await step(books, broker, { ...controls, signal: AbortSignal.any([signal, unsaved.signal]) });
        if (result === undefined) unsaved.signal.throwIfAborted();
        return result;
      } catch (error) {
        if (signal.aborted) break;
        const { attended, startedAt } = books.record;
        if (attended || startedAt === null || !hasCode(error, "UNREACHABLE", "BROKER_ERROR")) throw error;
        books.standing.problem = `${error.message} The replay waits, and goes on by itself.`;
        for (const canary of books.standing.canaries) canary.deadline = null;
        if (books.tally.counts.selected > done) failures = 0;
        await pause(backoff(failures, LONGEST_RETRY_MS), signal);
      }
    }
    return undefined;
  } finally {
    clearInterval(heartbeat);
  }
}
