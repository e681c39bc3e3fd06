import type { TopFailure } from "../alerts/alert.js";
import type { Masking } from "../alerts/masking.js";
import type { Archive } from "../archive/database.js";
import type { Examined } from "../message/examined.js";
import { compileFilter } from "../operations/filter/filter.js";
import { countedPeek } from "../operations/look.js";
import type { BrokerAccess } from "../queue/session.js";
import { unlessAborted, within } from "../waiting.js";

const LOOK_AT_MOST = 100;
const LOOK_TIMEOUT_MS = 10_000;
/** For giving the messages back, and taking the look off the count before the archive closes. */
const ENDING_MS = 2000;

/** The largest group among the first messages of a queue, masked. It leaves them all there. */
export async function lookAt(
  archive: Archive,
  broker: BrokerAccess,
  queue: string,
  masking: Masking,
  closing: AbortSignal,
): Promise<TopFailure | null> {
  const selection = await compileFilter({ limit: LOOK_AT_MOST }, queue);
  const groups = new Map<string, TopFailure>();
  const onMessages = (messages: readonly Examined[]): void => {
    for (const { message } of messages) {
      const { group } = masking.examine(message, queue);
      groups.set(group.id, { ...group, count: (groups.get(group.id)?.count ?? 0) + 1 });
    }
  };
  const signal = AbortSignal.any([closing, AbortSignal.timeout(LOOK_TIMEOUT_MS)]);
  const looking = countedPeek(archive, broker, queue, selection, { signal, onMessages });
  await unlessAborted(signal, looking).finally(() => within(ENDING_MS, looking));
  return [...groups.values()].sort((a, b) => b.count - a.count)[0] ?? null;
}
