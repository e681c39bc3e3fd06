import type { Field } from "./field-value.js";
import type { WireMessage } from "./message.js";

const WARNING =
  "Some messages appear to have been published over AMQP 1.0. Lazaret reads and copies them over AMQP 0-9-1, so a " +
  "copy has no subject, to, group-sequence, reply-to-group-id or absolute-expiry-time, and some values change their " +
  "type. If their consumer needs those, move them with an AMQP 1.0 client instead.";

/** The most bytes that an id can have as an AMQP 0-9-1 property. */
const MAX_ID_BYTES = 255;

/**
 * What a copy of this message loses, if it shows that it was published over AMQP 1.0. The text is the same for every
 * message. The broker does not say which protocol a message came by, so this goes by what its conversion leaves behind.
 * A message with a binary body, string ids and no annotations shows nothing, and loses the same fields.
 */
export function conversionWarning({ properties }: WireMessage): string | undefined {
  const hasEncodedBody = properties.get("type") === "amqp-1.0";
  const hasUuid = (id: "messageId" | "correlationId"): boolean => properties.get(id)?.startsWith("urn:uuid:") === true;
  const isConverted =
    hasEncodedBody || hasUuid("messageId") || hasUuid("correlationId") || properties.headers.fields.some(isFromAmqp10);
  return isConverted ? WARNING : undefined;
}

/** A message annotation, or an id that did not fit its property. */
function isFromAmqp10(field: Field): boolean {
  if (field.name !== "x-message-id" && field.name !== "x-correlation-id") return field.name.startsWith("x-opt-");
  // Many AMQP 0-9-1 publishers set these two themselves, as short strings.
  const id = field.decode();
  return Buffer.isBuffer(id) || (typeof id === "string" && Buffer.byteLength(id) > MAX_ID_BYTES);
}
