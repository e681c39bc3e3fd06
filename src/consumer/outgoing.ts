import { randomUUID } from "node:crypto";
import { LazaretError, messageOf } from "../errors.js";
import { FieldTable } from "../message/field-table.js";
import type { WireMessage } from "../message/message.js";
import { PROPERTY_NAMES, Properties, type PropertyValues } from "../message/properties.js";
import { checkBoolean, checkKeys, checkShortString, isRecord, refuse } from "../topology/validation.js";
import type { Message } from "./handler.js";
import { PermanentError } from "./handler-errors.js";

export interface PublishOptions {
  /** Default: "", the default exchange, where `routingKey` is a queue's name. */
  readonly exchange?: string;
  readonly routingKey?: string;
  /** Bytes are sent as they are, and so is a string that has a `contentType`. Anything else is sent as JSON. */
  readonly body: unknown;
  readonly headers?: Readonly<Record<string, unknown>>;
  /** Default: a UUID. Give your own to let consumers recognise a message that you had to send twice. */
  readonly messageId?: string;
  /** These override the defaults: persistent, a timestamp and a content type. */
  readonly properties?: PropertyValues;
  /** Resolve even if no queue is bound for the message, which is then dropped. A missing exchange still fails. Default: false. */
  readonly allowUnroutable?: boolean;
}

export interface PublishResult {
  readonly messageId: string;
  /** Present when the broker said that no queue takes the message, and that was allowed. */
  readonly unroutable?: true;
}

/** A reply's content. Its route comes from the request. */
export type ReplyOptions = Pick<PublishOptions, "body" | "headers" | "messageId" | "properties">;

export const PUBLISH_OPTIONS: readonly string[] = [
  "exchange",
  "routingKey",
  "body",
  "headers",
  "messageId",
  "properties",
  "allowUnroutable",
];

/** The message for a call of `publish`. Throws INVALID_INPUT for what the broker would close the channel over. */
export function outgoingMessage(options: PublishOptions): WireMessage {
  checkKeys(options as unknown, PUBLISH_OPTIONS, "publish");
  const { exchange = "", routingKey = "", headers = {}, properties = {} } = options;
  checkKeys(properties as unknown, PROPERTY_NAMES, "publish: properties");
  checkBoolean(options.allowUnroutable ?? false, "publish: allowUnroutable");
  if (!isRecord(headers)) refuse("publish: headers must be an object.");
  for (const name of ["CC", "BCC"]) {
    if (headers[name] !== undefined && !Array.isArray(headers[name]))
      refuse(`publish: headers.${name} must be a list.`);
  }
  if (properties.expiration !== undefined && !/^\d+$/.test(properties.expiration)) {
    refuse('publish: properties.expiration must be milliseconds in a string, such as "60000".');
  }
  const { body, contentType } = encodeBody(options.body, properties.contentType);
  return {
    exchange: checkShortString(exchange, "publish: exchange"),
    routingKey: checkShortString(routingKey, "publish: routingKey"),
    body,
    properties: Properties.empty.with({
      ...properties,
      contentType,
      deliveryMode: properties.deliveryMode ?? 2,
      timestamp: properties.timestamp ?? new Date(),
      messageId: options.messageId ?? properties.messageId ?? randomUUID(),
      headers: FieldTable.empty.with(headers),
    }),
  };
}

/** The publish that answers `request`. Throws `PermanentError` if it has no `replyTo`, since no retry would give it one. */
export function replyTo(request: Pick<Message, "properties">, options: ReplyOptions): PublishOptions {
  if (!isRecord(request?.properties))
    refuse("reply: the first argument must be the message that the handler was given.");
  checkKeys(options as unknown, ["body", "headers", "messageId", "properties"], "reply");
  const { properties = {} } = options;
  checkKeys(properties as unknown, PROPERTY_NAMES, "reply: properties");
  const { replyTo: routingKey, correlationId }: PropertyValues = request.properties;
  if (!routingKey) throw new PermanentError("The request has no replyTo property, so it cannot be answered.");
  return { ...options, routingKey, properties: { correlationId, ...properties }, allowUnroutable: true };
}

function encodeBody(body: unknown, contentType: string | undefined): { body: Buffer; contentType: string | undefined } {
  // A copy, since the caller may reuse the buffer before the message is sent.
  if (body instanceof Uint8Array) return { body: Buffer.from(body), contentType };
  if (typeof body === "string" && contentType !== undefined) return { body: Buffer.from(body), contentType };
  let json: string | undefined;
  try {
    json = JSON.stringify(body);
  } catch (cause) {
    throw new LazaretError("INVALID_INPUT", `publish: body cannot be written as JSON: ${messageOf(cause)}`, { cause });
  }
  if (json === undefined) refuse(`publish: body is ${typeof body}, which JSON cannot hold.`);
  return { body: Buffer.from(json), contentType: contentType ?? "application/json" };
}
