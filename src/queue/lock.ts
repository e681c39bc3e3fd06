import { BrokerError, QueueUnavailable } from "../amqp/broker-error.js";
import type { Channel } from "../amqp/channel.js";
import { LazaretError } from "../errors.js";
import { READER_TAG_PREFIX, REPLAY_EXCHANGE_PREFIX } from "../message/message.js";
import { helperNameOf } from "../topology/names.js";
import { Condition, pause } from "../waiting.js";
import type { BrokerSession } from "./session.js";

/** The expiry removes the queue if its process dies before it has become the consumer. */
const LOCK_ARGUMENTS = { "x-queue-type": "classic", "x-expires": 60_000 };
/** Each refusal is a line in the broker's log. */
const RETRY_MS = 250;
/** Well within the broker's consumer timeout, since a replay holds messages while it waits for its target's lock. */
export const LOCK_WAIT_MS = 300_000;

/** For each queue, those in this process that have or want its lock, in their order. */
const lines = new Map<string, Set<symbol>>();
const changed = new Condition();

export interface LockOptions {
  signal: AbortSignal | undefined;
  waitMs?: number;
  /** Called about four times a second while somebody else has the lock. */
  onWait(): void;
}

/**
 * Takes a queue's lock, and gives the way to release it. `undefined` where the signal or the end of the wait came first.
 * Readers take it, since each would miss what another holds. So do senders to a limited queue, since two would count on
 * the same free room.
 *
 * Between processes the lock is the exclusive consumer of an empty queue, which ends if its owner dies. An exclusive
 * queue would not do: one on a dead node goes on refusing everybody until that node is back. Where the lock's queue is
 * closed to this user or its node is down, callers still take turns with the others in their own process.
 */
export async function lockQueue(
  session: BrokerSession,
  queue: string,
  { signal, waitMs = LOCK_WAIT_MS, onWait }: LockOptions,
): Promise<(() => Promise<void>) | undefined> {
  const key = JSON.stringify([session.vhost, queue]);
  // Permissions go by name alone, so whoever may declare the replay exchange may declare this queue.
  const name = helperNameOf(REPLAY_EXCHANGE_PREFIX, queue);
  const me = Symbol();
  const line = (lines.get(key) ?? new Set()).add(me);
  lines.set(key, line);
  const isFirst = (): boolean => line.values().next().value === me;
  let lock: Channel | "unavailable" | "taken" = "taken";
  const release = async (): Promise<void> => {
    if (typeof lock === "object") {
      // If this fails the connection is lost, and the broker removes the queue.
      if (lock.isOpen) await lock.deleteQueue(name).catch(() => {});
      await lock.close();
    }
    line.delete(me);
    if (line.size === 0) lines.delete(key);
    changed.notify();
  };
  try {
    for (const deadline = performance.now() + waitMs; !signal?.aborted && performance.now() < deadline; ) {
      const isNext = await changed.until(isFirst, RETRY_MS);
      if (isNext) lock = await tryLock(session, name);
      if (lock !== "taken") return release;
      onWait();
      if (isNext) await pause(RETRY_MS, signal);
    }
    return undefined;
  } finally {
    if (lock === "taken") await release();
  }
}

/** Waits for the queue's other readers, and tells the session's caller so. Fails with UNSAFE where they take too long. */
export async function lockForReading(
  session: BrokerSession,
  queue: string,
  signal: AbortSignal | undefined,
): Promise<() => Promise<void>> {
  const { lockWaitMs: waitMs, onLockWait } = session.broker;
  const busy = `Another reader is at work on "${queue}": a replay, a look or a command.`;
  let hasWaited = false;
  const onWait = (): void => {
    if (!hasWaited) onLockWait?.(`${busy} Waiting for it to finish.`);
    hasWaited = true;
  };
  const release = await lockQueue(session, queue, { signal, waitMs, onWait });
  if (hasWaited) onLockWait?.(null);
  if (release) return release;
  // After an abort a reader takes nothing, and its caller still gets a report.
  if (signal?.aborted) return async () => {};
  throw new LazaretError("UNSAFE", `${busy} Try again when it has finished, or pause it if it is a job.`);
}

/** Gives the channel that holds the lock. */
async function tryLock(session: BrokerSession, name: string): Promise<Channel | "taken" | "unavailable"> {
  const channel = await session.reader.channel();
  try {
    await channel.declareQueue(name, LOCK_ARGUMENTS, { autoDelete: true });
    await channel.consume(name, 1, READER_TAG_PREFIX, { exclusive: true });
    return channel;
  } catch (error) {
    await channel.close();
    if (error instanceof QueueUnavailable) return "unavailable";
    if (!(error instanceof BrokerError)) throw error;
    // NOT_FOUND: its last owner has removed the queue just now.
    return error.code === "NOT_FOUND" || error.isExclusiveUse ? "taken" : "unavailable";
  }
}
