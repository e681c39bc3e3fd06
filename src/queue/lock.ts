import { BrokerError } from "../amqp/broker-error.js";
import { REPLAY_EXCHANGE_PREFIX } from "../message/message.js";
import { helperNameOf } from "../topology/names.js";
import { Condition, pause } from "../waiting.js";
import type { BrokerSession } from "./session.js";

const RESOURCE_LOCKED = 405;
/** Each refusal is a line in the broker's log. */
const RETRY_MS = 250;
/** Well within the broker's consumer timeout, since the messages to send are held meanwhile. */
export const LONGEST_WAIT_MS = 300_000;

/** The senders of this process that have or want each queue, in their order. */
const senders = new Map<string, Set<symbol>>();
const changed = new Condition();

/**
 * Runs `send` while no other sender fills the queue, so that no two of them count on the same free room. Between
 * processes the lock is an exclusive queue, which the broker removes if its owner dies. A user who may not declare
 * that is still ordered within its own process. False where the signal or `LONGEST_WAIT_MS` came first.
 */
export async function withTargetLock(
  session: BrokerSession,
  queue: string,
  { signal, onWait }: { signal: AbortSignal | undefined; onWait(): void },
  send: () => Promise<void>,
): Promise<boolean> {
  const key = JSON.stringify([session.reader.address.vhost, queue]);
  // Permissions go by name alone, so whoever may declare the replay exchange may declare this queue.
  const name = helperNameOf(REPLAY_EXCHANGE_PREFIX, queue);
  const me = Symbol();
  const line = (senders.get(key) ?? new Set()).add(me);
  senders.set(key, line);
  const isFirst = (): boolean => line.values().next().value === me;
  try {
    for (const deadline = performance.now() + LONGEST_WAIT_MS; !signal?.aborted && performance.now() < deadline; ) {
      const lock = (await changed.until(isFirst, RETRY_MS)) ? await declare(session, name) : undefined;
      if (lock === "held" || lock === "forbidden") {
        await send().finally(() => lock === "held" && remove(session, name));
        return true;
      }
      onWait();
      if (lock === "taken") await pause(RETRY_MS, signal);
    }
    return false;
  } finally {
    line.delete(me);
    if (line.size === 0) senders.delete(key);
    changed.notify();
  }
}

async function declare(session: BrokerSession, name: string): Promise<"held" | "taken" | "forbidden"> {
  const options = { durable: false, exclusive: true };
  try {
    await session.onSpareChannel((channel) => channel.declareQueue(name, { "x-queue-type": "classic" }, options));
    return "held";
  } catch (error) {
    if (!(error instanceof BrokerError)) throw error;
    return error.replyCode === RESOURCE_LOCKED || error.code === "NOT_FOUND" ? "taken" : "forbidden";
  }
}

/** Never fails: the lock also goes with its connection. */
async function remove(session: BrokerSession, name: string): Promise<void> {
  await session.onSpareChannel((channel) => channel.deleteQueue(name)).catch(() => {});
}
