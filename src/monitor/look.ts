import type { Archive } from "../archive/database.js";
import type { Redactor } from "../auth/redactor.js";
import type { Examined } from "../message/examined.js";
import { countedPeek } from "../operations/archive/counted-peek.js";
import { compileFilter } from "../operations/filter/filter.js";
import type { BrokerAccess } from "../queue/session.js";
import { unlessAborted, within } from "../waiting.js";
import type { TopFailure } from "./snapshot.js";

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
  const selection = await compileFilter({ limit: LOOK_AT_MOST }, queue);
  const groups = new Map<string, TopFailure>();
  const onMessages = (messages: readonly Examined[]): void => {
    for (const { message } of messages) {
      const { group } = redactor.examine(message, queue);
      groups.set(group.id, { ...group, count: (groups.get(group.id)?.count ?? 0) + 1 });
    }
  };
  const signal = AbortSignal.any([closing, AbortSignal.timeout(LOOK_TIMEOUT_MS)]);
  const looking = countedPeek(archive, broker, queue, selection, { signal, onMessages });
  await unlessAborted(signal, looking).finally(() => within(ENDING_MS, looking));
  return [...groups.values()].sort((a, b) => b.count - a.count)[0] ?? null;
}
