import type { WireMessage } from "../message/message.js";
import type { Properties } from "../message/properties.js";

/** How a delivery ends: removed from its queue, returned to it, or dead-lettered by the broker. */
export type Settlement = "ack" | "requeue" | "reject";

/** The channel that a delivery came by, which alone may settle it. */
export interface DeliveryChannel {
  holds(tag: number): boolean;
  settle(tag: number, how: Settlement): boolean;
  sync(): Promise<void>;
}

/** A message as amqplib hands it over, once `Frames` has replaced its properties. */
export interface Received {
  fields: { deliveryTag: number; redelivered: boolean; exchange: string; routingKey: string };
  properties: Properties;
  content: Buffer;
}

/**
 * A message that we hold and the broker still has. It is settled once, and only on its own channel: after that, or
 * after the channel has closed, settling does nothing and returns false.
 */
export class Delivery implements WireMessage {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Properties;
  readonly body: Buffer;
  readonly redelivered: boolean;
  /** Kept here once it is computed, since a plan and its scan both ask for it. */
  fingerprint: string | undefined;
  readonly #tag: number;
  readonly #channel: DeliveryChannel;

  constructor({ fields, properties, content }: Received, channel: DeliveryChannel) {
    this.exchange = fields.exchange;
    this.routingKey = fields.routingKey;
    this.properties = properties;
    this.body = content;
    this.redelivered = fields.redelivered;
    this.#tag = fields.deliveryTag;
    this.#channel = channel;
  }

  /** Resolves once the broker has all that was settled on the channels of these deliveries. */
  static async sync(deliveries: readonly Delivery[]): Promise<void> {
    for (const channel of new Set(deliveries.map((delivery) => delivery.#channel))) await channel.sync();
  }

  /** For reporting only: the number means this message on no channel but its own. */
  get deliveryTag(): number {
    return this.#tag;
  }

  /** False once it is settled, or back in its queue because the channel closed. */
  get held(): boolean {
    return this.#channel.holds(this.#tag);
  }

  /** The same delivery with other content. Settling either one settles both. */
  withContent(properties: Properties, content: Buffer): Delivery {
    const { exchange, routingKey, redelivered } = this;
    const fields = { deliveryTag: this.#tag, redelivered, exchange, routingKey };
    return new Delivery({ fields, properties, content }, this.#channel);
  }

  /** Its delivery tag, if it came by this channel. On any other channel, that number means another message. */
  tagOn(channel: DeliveryChannel): number | undefined {
    return channel === this.#channel ? this.#tag : undefined;
  }

  ack(): boolean {
    return this.#channel.settle(this.#tag, "ack");
  }

  /** On a quorum queue this uses up a delivery, and at the limit it drops or dead-letters the message. */
  requeue(): boolean {
    return this.#channel.settle(this.#tag, "requeue");
  }

  /** Hands it to the queue's own DLX. Where that leads nowhere, the message is lost. */
  reject(): boolean {
    return this.#channel.settle(this.#tag, "reject");
  }
}
