import type { ApiQueue } from "../../src/server/schemas/queues";
import { href } from "../route";
import { figure } from "../ui/figures";

/** A message in the broker can have failed long before the service first counted it. */
export function isOldestExact({ inBroker }: ApiQueue): boolean {
  return inBroker === 0;
}

/** Among which messages the top failure was counted, unless that is all of them. */
export function topFailureScope({ topFailure, inBroker }: ApiQueue): string | undefined {
  if (topFailure?.among !== undefined) return `in the first ${figure(topFailure.among)}, at the last look`;
  return inBroker === 0 ? undefined : "among those in the archive";
}

/** A look's top failure is masked, so for an operator its id may name no group. Its link leads to the whole queue. */
export function topFailureLink({ vhost, name, topFailure }: ApiQueue): string {
  return href("/failures", { vhost, queue: name, group: topFailure?.among === undefined ? topFailure?.id : null });
}
