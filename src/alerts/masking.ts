import type { Place } from "../archive/letter.js";
import type { Examined } from "../message/examined.js";
import type { Group } from "../message/group.js";
import type { WireMessage } from "../message/message.js";
import type { BrokerSnapshot } from "../monitor/snapshot.js";
import type { TopFailure } from "./alert.js";

/** How a viewer sees failures. Alerts leave the service, so they show no more than that. */
export interface Masking {
  examine(message: WireMessage, queue: string): Examined;
  /** For a group in the archive. */
  group(group: Group, place: Place): Promise<Group>;
}

/** `picture` with the archive's failures masked. One that cannot be masked is left out. */
export async function maskPicture(picture: BrokerSnapshot, masking: Masking): Promise<BrokerSnapshot> {
  const mask = (failure: TopFailure | null, queue: string): Promise<TopFailure | null> | null =>
    failure &&
    masking.group(failure, { vhost: picture.vhost, queue }).then(
      ({ id, failedQueue, errorType, pattern, reason }) => {
        return { id, failedQueue, errorType, pattern, reason, count: failure.count };
      },
      () => null,
    );
  const masked: BrokerSnapshot = { ...picture, dlqs: [], newGroups: [] };
  for (const dlq of picture.dlqs) {
    masked.dlqs.push(dlq.inArchive ? { ...dlq, topFailure: await mask(dlq.topFailure, dlq.name) } : dlq);
  }
  for (const group of picture.newGroups) {
    masked.newGroups.push({ ...group, failure: await mask(group.failure, group.queue) });
  }
  return masked;
}
