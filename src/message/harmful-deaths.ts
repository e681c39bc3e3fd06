import { readable } from "./export/readable.js";
import { FieldTable } from "./field-table.js";
import { decodeValue, encodeShortString, integerType, sizedValue, splitArray, splitFields } from "./field-value.js";
import { HEADER } from "./headers.js";

// RabbitMQ 3.13.3 to 3.13.7 parse the `x-death` of a published message, and write it anew for each delivery
// (`recover_deaths` and `death_table` in mc_amqpl.erl). Other versions pass it on as it came. These go by each entry:
// - One that lacks a field, or whose `time` is no integer, is dropped in silence. The message is unharmed.
// - A `reason` that is no Erlang atom yet, or an `original-expiration` that is no number in a string, closes the
//   publisher's connection.
// - With a wrong type in another field the message is confirmed. It then closes the connection of every consumer that
//   it is delivered to and goes back to the head of its queue, so that nothing behind it can be read.

const FIELDS = ["count", "reason", "queue", "time", "exchange", "routing-keys"];
const BROKER_REASONS: ReadonlySet<string> = new Set(["rejected", "expired", "maxlen", "delivery_limit"]);

/** Whether a broker of this version can fail over the `x-death` of a published message. */
export function parsesDeaths(brokerVersion: string): boolean {
  return Number(/^3\.13\.(\d+)/.exec(brokerVersion)?.[1]) >= 3;
}

/**
 * `headers` without the entries of `x-death` that such a broker fails over. They are recorded in a header, as JSON.
 * Which other reasons than its own it takes cannot be told, so those stay only where it delivered the message itself.
 */
export function withoutHarmfulDeaths(headers: FieldTable, isImported: boolean): FieldTable {
  const value = headers.fields.findLast(({ name }) => name === "x-death")?.value;
  if (tagOf(value) !== "A") return headers;
  const entries = splitArray(contentOf(value));
  const harmful = new Set(entries.filter((entry) => isHarmful(entry, isImported)));
  if (harmful.size === 0) return headers;
  const others = headers.with({
    "x-death": undefined,
    [HEADER.removedDeaths]: JSON.stringify([...harmful].map((entry) => readable(decodeValue(entry)))),
  });
  // Joined as bytes, so that the entries that stay keep their wire types.
  const staying = sizedValue("A", Buffer.concat(entries.filter((entry) => !harmful.has(entry))));
  const fields = others.fields.map(({ bytes }) => bytes);
  return FieldTable.read(Buffer.concat([...fields, encodeShortString("x-death", "A header's name"), staying]));
}

function isHarmful(entry: Buffer, isImported: boolean): boolean {
  if (tagOf(entry) !== "F") return false;
  const fields = new Map(splitFields(contentOf(entry)).map(({ name, value }) => [name, value]));
  if (!FIELDS.every((name) => fields.has(name)) || !isInteger(fields.get("time"))) return false;
  const keys = fields.get("routing-keys");
  const expiration = fields.get("original-expiration");
  const isSound =
    isInteger(fields.get("count")) &&
    ["reason", "queue", "exchange"].every((name) => isText(fields.get(name))) &&
    tagOf(keys) === "A" &&
    splitArray(contentOf(keys)).every(isText) &&
    (!expiration || (isText(expiration) && /^[+-]?\d+$/.test(contentOf(expiration).toString())));
  return !isSound || (isImported && !BROKER_REASONS.has(contentOf(fields.get("reason")).toString()));
}

function tagOf(value: Buffer | undefined): string {
  return value?.toString("latin1", 0, 1) ?? "";
}

/** What follows the tag and the length. */
function contentOf(value: Buffer | undefined): Buffer {
  return value?.subarray(5) ?? Buffer.alloc(0);
}

function isInteger(value: Buffer | undefined): boolean {
  return integerType(tagOf(value)) !== undefined;
}

function isText(value: Buffer | undefined): boolean {
  return tagOf(value) === "S" || tagOf(value) === "x";
}
