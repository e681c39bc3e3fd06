import { isTable } from "../../message/deaths.js";
import type { Examined } from "../../message/examined.js";
import { MAX_NESTING } from "../../message/field-value.js";

/** A test for `text`, in any letter case, in a message's body, route, failure, or a header's or property's value. */
export function searchFor(text: string): (examined: Examined) => boolean {
  const needle = text.toLowerCase();
  const holds = (value: unknown, depth = 0): boolean => {
    if (value === null || value === undefined || depth > MAX_NESTING) return false;
    if (Array.isArray(value) || isTable(value)) return Object.values(value).some((item) => holds(item, depth + 1));
    return (value instanceof Date ? value.toISOString() : String(value)).toLowerCase().includes(needle);
  };
  return (examined) => {
    const { view, body } = examined;
    return (
      holds([body.text ?? body.bytes, view.properties, view.headers, view.exchange, view.routingKey]) ||
      // JSON can spell the text with escapes.
      (body.text?.includes("\\") === true && holds(examined.json)) ||
      holds(examined.decoded.failure)
    );
  };
}
