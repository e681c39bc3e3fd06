/**
 * The only file that touches amqplib's private parts. amqplib decodes properties and encodes them again, which
 * changes number types, rounds large integers and throws on large headers; it has no public way to get or send the
 * bytes. The parts used here have changed between patch releases, so its version is pinned and they are checked.
 */
import type { Duplex } from "node:stream";
import type { Channel, ChannelModel } from "amqplib";
import { LazaretError } from "../errors.js";
import { TextReader } from "../message/bytes.js";
import { encodeShortString } from "../message/field-value.js";
import type { Route, WireMessage } from "../message/message.js";
import { Properties } from "../message/properties.js";

interface PrivateConnection {
  stream: Duplex;
  frameMax: number;
  sentSinceLastCheck: boolean;
  unparsed: { bytes: Buffer; keepOnly(rest: Buffer): void };
  channels: ({ buffer: Duplex } | null)[];
  recvFrame(): unknown;
}

const METHOD = 1;
const HEADER = 2;
const BODY = 3;
const FRAME_END = 0xce;
/** Type, channel and size before the payload, and the end mark after it. */
const FRAME_OVERHEAD = 8;
/** Class, weight and body size before the properties. */
const HEADER_PREFIX = 12;
const BASIC_CLASS = 60;
const BASIC_PUBLISH = 0x003c0028;
const BASIC_ACK = 0x003c0050;
const BASIC_DELIVER = 0x003c003c;
/** The method, the delivery tag and the "multiple" bit. */
const ACK_SIZE = 13;

/** Raw access to one connection. From its creation on, every message's `properties` is a {@link Properties}. */
export class Frames {
  readonly #connection: PrivateConnection;
  /** How much of amqplib's unparsed bytes has been read here. It is told only before it reads them itself. */
  #taken = 0;
  #lastPublish: (Route & { method: Buffer }) | undefined;

  constructor(model: ChannelModel) {
    const connection = model.connection as unknown as PrivateConnection;
    const known =
      Buffer.isBuffer(connection.unparsed?.bytes) &&
      typeof connection.unparsed.keepOnly === "function" &&
      typeof connection.recvFrame === "function" &&
      typeof connection.frameMax === "number" &&
      typeof connection.stream?.destroy === "function" &&
      Array.isArray(connection.channels);
    if (!known) {
      throw new LazaretError("UNSAFE", "Lazaret needs amqplib 2.4.4 exactly. Remove any override of its version.");
    }
    this.#connection = connection;
    const decodeFrame = connection.recvFrame;
    connection.recvFrame = () => this.#takeMessageFrame() ?? decodeFrame.call(connection);
  }

  /** The most bytes of properties that a message can have on this connection. */
  get propertyBytes(): number {
    return this.#connection.frameMax - FRAME_OVERHEAD - HEADER_PREFIX;
  }

  /** Drops the socket, without the closing handshake. */
  destroy(reason: Error): void {
    this.#connection.stream.destroy(reason);
  }

  /** Sends mandatory publishes in one write. The caller counts them for their confirms. */
  publish(channel: Channel, messages: readonly WireMessage[]): void {
    const bodyMax = this.#connection.frameMax - FRAME_OVERHEAD;
    const methods = messages.map((message) => this.#publishMethod(message));
    let size = 0;
    messages.forEach(({ properties, body }, index) => {
      const frames = 2 + Math.ceil(body.length / bodyMax);
      size += frames * FRAME_OVERHEAD + (methods[index] as Buffer).length;
      size += HEADER_PREFIX + properties.bytes.length + body.length;
    });
    const out = new FrameWriter(numberOf(channel), size);
    messages.forEach(({ properties, body }, index) => {
      out.add(METHOD, methods[index] as Buffer);
      out.addHeader(body.length, properties.bytes);
      if (body.length > bodyMax) {
        for (let at = 0; at < body.length; at += bodyMax) out.add(BODY, body.subarray(at, at + bodyMax));
      } else if (body.length > 0) out.add(BODY, body);
    });
    this.#write(out);
  }

  /** Acks every delivery up to `through` (0 for none) and each of `singles`, in one write. */
  ack(channel: Channel, through: number, singles: readonly number[]): void {
    const count = singles.length + Number(through > 0);
    const out = new FrameWriter(numberOf(channel), count * (FRAME_OVERHEAD + ACK_SIZE));
    if (through > 0) out.addAck(through, true);
    for (const tag of singles) out.addAck(tag, false);
    this.#write(out);
  }

  #publishMethod({ exchange, routingKey }: Route): Buffer {
    const last = this.#lastPublish;
    if (last?.exchange === exchange && last.routingKey === routingKey) return last.method;
    const route = [encodeShortString(exchange, "The exchange"), encodeShortString(routingKey, "The routing key")];
    this.#lastPublish = { exchange, routingKey, method: Buffer.concat([PUBLISH_PREFIX, ...route, MANDATORY]) };
    return this.#lastPublish.method;
  }

  /** The channel's own buffer costs a turn of the event loop, so it is used only to stay behind what amqplib has there. */
  #write(out: FrameWriter): void {
    const { stream, channels } = this.#connection;
    const buffer = channels[out.channel]?.buffer;
    if (!buffer) return;
    this.#connection.sentSinceLastCheck = true;
    const isClear = buffer.readableLength + buffer.writableLength === 0 && stream.writable;
    (isClear ? stream : buffer).write(out.bytes);
  }

  /** The next frame, as amqplib would decode it, if it is whole and belongs to a message. */
  #takeMessageFrame(): object | undefined {
    const { unparsed } = this.#connection;
    const { bytes } = unparsed;
    const at = this.#taken;
    const end = at + 7 <= bytes.length ? at + 7 + bytes.readUInt32BE(at + 3) : bytes.length;
    const frame = end < bytes.length && bytes[end] === FRAME_END ? messageFrame(bytes, at, end) : undefined;
    if (!frame && at > 0) unparsed.keepOnly(bytes.subarray(at));
    this.#taken = frame ? end + 1 : 0;
    return frame;
  }
}

const texts = new TextReader();

/** `at` is the frame's start, and `end` is its end mark. */
function messageFrame(bytes: Buffer, at: number, end: number): object | undefined {
  const type = bytes[at];
  const channel = bytes.readUInt16BE(at + 1);
  const payload = at + 7;
  if (type === BODY) return { channel, content: bytes.subarray(payload, end) };
  if (type === HEADER) {
    const fields = new Properties(bytes.subarray(payload + HEADER_PREFIX, end));
    return { id: BASIC_CLASS, channel, size: bytes.readUIntBE(payload + 6, 6), fields };
  }
  if (type !== METHOD || payload + 4 > end || bytes.readUInt32BE(payload) !== BASIC_DELIVER) return undefined;
  const tagAt = payload + 5 + bytes.readUInt8(payload + 4);
  const exchangeAt = tagAt + 9;
  const keyAt = exchangeAt + 1 + bytes.readUInt8(exchangeAt);
  if (keyAt + 1 + bytes.readUInt8(keyAt) !== end) return undefined;
  // The consumer's tag is left out: a `Channel` hands on the deliveries of all its consumers alike.
  const fields = {
    deliveryTag: bytes.readUIntBE(tagAt + 2, 6),
    redelivered: (bytes.readUInt8(tagAt + 8) & 1) === 1,
    exchange: texts.read(bytes, exchangeAt + 1, keyAt),
    routingKey: texts.read(bytes, keyAt + 1, end),
  };
  return { id: BASIC_DELIVER, channel, fields };
}

const PUBLISH_PREFIX = Buffer.alloc(6);
PUBLISH_PREFIX.writeUInt32BE(BASIC_PUBLISH);
const MANDATORY = Buffer.of(1);

function numberOf(channel: Channel): number {
  return (channel as unknown as { ch: number }).ch;
}

/** Fills a buffer of exactly `size` bytes with one channel's frames. */
class FrameWriter {
  readonly channel: number;
  readonly bytes: Buffer;
  #at = 0;

  constructor(channel: number, size: number) {
    this.channel = channel;
    this.bytes = Buffer.allocUnsafe(size);
  }

  add(type: number, payload: Buffer): void {
    this.bytes.set(payload, this.#frame(type, payload.length));
  }

  addHeader(bodySize: number, properties: Buffer): void {
    const at = this.#frame(HEADER, HEADER_PREFIX + properties.length);
    this.bytes.writeUInt32BE(BASIC_CLASS << 16, at);
    this.bytes.set(properties, this.#long(bodySize, at + 4));
  }

  addAck(tag: number, multiple: boolean): void {
    const at = this.bytes.writeUInt32BE(BASIC_ACK, this.#frame(METHOD, ACK_SIZE));
    this.bytes[this.#long(tag, at)] = Number(multiple);
  }

  #long(value: number, at: number): number {
    return this.bytes.writeUIntBE(value, this.bytes.writeUInt16BE(0, at), 6);
  }

  /** Writes what surrounds a payload, and gives the position for that. */
  #frame(type: number, size: number): number {
    const { bytes } = this;
    bytes[this.#at] = type;
    const at = bytes.writeUInt32BE(size, bytes.writeUInt16BE(this.channel, this.#at + 1));
    this.#at = bytes.writeUInt8(FRAME_END, at + size);
    return at;
  }
}
