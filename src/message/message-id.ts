import { attempt, Unreadable } from "./dialects/formats/unreadable.js";
import { DIALECTS } from "./dialects/list.js";
import type { Examined } from "./examined.js";

/** The longest that the `message_id` property can be. */
const MAX_LENGTH = 255;

/**
 * The id by which people know a message: its `message_id` property, or else the id that its framework gave it. It is
 * for showing. Copies of a message are recognised by the property alone.
 */
export function shownIdOf(examined: Examined): string | null {
  const own = examined.message.properties.get("messageId");
  if (own) return own;
  const { view } = examined;
  const id = attempt(() => DIALECTS.find((dialect) => dialect.idOf && dialect.recognises(view))?.idOf?.(view));
  return id instanceof Unreadable || !id || id.length > MAX_LENGTH ? (own ?? null) : id.toWellFormed();
}
