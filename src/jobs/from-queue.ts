import { type Item, pendingItems } from "../archive/jobs.js";
import type { WireMessage } from "../message/message.js";
import { fingerprint } from "../queue/fingerprint.js";
import { type Draw, InHand, type Wanted } from "./draw.js";
import type { JobJournal } from "./journal.js";

/** What a job's selection calls a message that is still in its queue. Identical messages share one. */
export function queuedId(message: WireMessage): string {
  return Buffer.from(fingerprint(message), "latin1").toString("hex");
}

/** Knows the job's messages again as a scan of their queue meets them. It keeps every pending item in memory. */
export async function drawFromQueue({ archive, record }: JobJournal, { count, wants, onTaken }: Wanted): Promise<Draw> {
  const awaited = new Map<string | null, Item[]>();
  for await (const page of pendingItems(archive, record.id)) {
    for (const item of page.filter(wants)) if (!awaited.get(item.print)?.push(item)) awaited.set(item.print, [item]);
  }
  const inHand = new InHand<Item>();
  return {
    limit: count,
    select(letter) {
      const item = awaited.get(queuedId(letter))?.pop();
      if (!item || !wants(item)) return false;
      inHand.set(letter, item);
      onTaken?.(item);
      return true;
    },
    itemOf: (letter) => inHand.get(letter),
  };
}
