import { parseAddress } from "../amqp/address.js";
import type { Archive } from "../archive/database.js";
import { LAZARET, type Redactor } from "../auth/caller.js";
import { operationsOn } from "../operations/operations.js";
import type { BrokerAccess } from "../queue/session.js";
import { unlessAborted, within } from "../waiting.js";
import { type TopFailure, topFailureOf } from "./snapshot.js";

const LOOK_AT_MOST = 100;
const LOOK_TIMEOUT_MS = 10_000;
/** The time allowed for requeueing the messages and ending the counted read attempt, before the archive closes. */
const ENDING_MS = 2000;

/** The largest group among the first messages of a queue, masked. It leaves them all there. */
export async function lookAt(
  archive: Archive,
  broker: BrokerAccess,
  queue: string,
  redactor: Redactor,
  closing: AbortSignal,
): Promise<TopFailure | null> {
  const { vhost } = parseAddress(broker.url);
  const operations = operationsOn(broker, { ...LAZARET, redactor }, { archive, formats: broker.formats });
  const signal = AbortSignal.any([closing, AbortSignal.timeout(LOOK_TIMEOUT_MS)]);
  const looking = operations.look({ vhost, queue, from: "queue", selection: { limit: LOOK_AT_MOST } }, { signal });
  const { groups, scanned } = await unlessAborted(signal, looking).finally(() => within(ENDING_MS, looking));
  return topFailureAmong(groups, scanned);
}

/** The first of `groups`, which a look found in the first `among` messages of a queue. */
export function topFailureAmong([largest]: readonly TopFailure[], among: number): TopFailure | null {
  return largest ? { ...topFailureOf(largest, largest.count), among } : null;
}
