import type { ModelQueue } from "../topology/model/queue.js";
import { type DeathReason, type Loss, reasonsOf } from "../topology/model/trace.js";

const DYING: Record<DeathReason, string> = {
  rejected: "is rejected",
  expired: "expires",
  maxlen: "overflows",
  delivery_limit: "reaches the delivery limit",
};

const NAMES_SHOWN = 3;

/** The subject of a sentence, such as `A message that is rejected or expires in "orders"`. */
export function aMessageThatDies(queue: ModelQueue, reasons: DeathReason[] = reasonsOf(queue)): string {
  const ways = reasons.map((reason) => DYING[reason]);
  const last = ways.pop();
  return `A message that ${ways.length > 0 ? `${ways.join(", ")} or ` : ""}${last} in "${queue.name}"`;
}

/** What happens to such a message, as the rest of that sentence. */
export function endOf({ held, path }: Loss): string {
  const waited = path.length > 1 ? `waits in ${listOf(path.slice(1))} and then ` : "";
  return `${waited}is ${held ? "held there, out of every consumer's reach" : "dropped"}`;
}

/** A few names in quotes, and how many more there are. */
export function listOf(names: readonly string[]): string {
  const more = names.length > NAMES_SHOWN ? ` and ${names.length - NAMES_SHOWN} more` : "";
  return `"${names.slice(0, NAMES_SHOWN).join('", "')}"${more}`;
}
