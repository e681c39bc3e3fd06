import { EventEmitter } from "node:events";
import type { ConfirmChannel as AmqplibChannel } from "amqplib";
import type { LazaretError } from "../errors.js";
import type { WireMessage } from "../message/message.js";
import { channelError } from "./broker-error.js";
import type { Received } from "./delivery.js";
import type { Frames } from "./frames.js";

/** The broker's answer to a publish. Only `kept` means that a queue has it. */
export type ConfirmResult = "kept" | "returned" | "nacked";

/** A message to send, with the callback for the broker's answer. */
export interface Outgoing {
  readonly message: WireMessage;
  answered(answer: ConfirmResult): void;
}

interface Confirm {
  deliveryTag: number;
  multiple: boolean;
}

/** Sends mandatory publishes, and pairs each with its confirm and its return. */
export class ConfirmChannel extends EventEmitter<{ close: [error: LazaretError] }> {
  readonly #raw: AmqplibChannel;
  readonly #frames: Frames;
  #unconfirmed = new Map<number, { outgoing: Outgoing; returned: boolean }>();
  #sequence = 0;

  constructor(raw: AmqplibChannel, frames: Frames) {
    super();
    this.#raw = raw;
    this.#frames = frames;
    let failure: unknown = new Error("its channel closed");
    // amqplib's own listeners know nothing of publishes sent as raw frames.
    raw.removeAllListeners("ack").removeAllListeners("nack");
    raw.on("ack", (confirm: Confirm) => this.#confirm(confirm, "kept"));
    raw.on("nack", (confirm: Confirm) => this.#confirm(confirm, "nacked"));
    raw.on("return", (message: unknown) => this.#markReturned(message as Received));
    raw.on("error", (error: unknown) => {
      failure = error;
    });
    raw.on("close", () => this.emit("close", channelError(failure)));
  }

  send(batch: readonly Outgoing[]): void {
    // Replaced, because a map that lives long keeps its deleted entries in memory until a full garbage collection.
    if (this.#unconfirmed.size === 0) this.#unconfirmed = new Map();
    const messages = batch.map(({ message }) => message);
    this.#frames.publish(this.#raw, messages);
    for (const outgoing of batch) this.#unconfirmed.set(++this.#sequence, { outgoing, returned: false });
  }

  /** Resolves once the broker has read everything sent so far without closing the channel over it. */
  async sync(): Promise<void> {
    await this.#raw.prefetch(0);
  }

  /** Never fails. */
  async close(): Promise<void> {
    await this.#raw.close().catch(() => {});
  }

  #confirm({ deliveryTag, multiple }: Confirm, answer: ConfirmResult): void {
    for (const sequence of multiple ? this.#unconfirmed.keys() : [deliveryTag]) {
      const entry = this.#unconfirmed.get(sequence);
      if (!entry || sequence > deliveryTag) return;
      this.#unconfirmed.delete(sequence);
      entry.outgoing.answered(entry.returned ? "returned" : answer);
    }
  }

  /**
   * A return carries no sequence number, and the next confirm may be another message's, so it is matched by content.
   * The broker reorders headers, so those are not compared. Every identical message is marked as returned, which at
   * worst makes a duplicate.
   */
  #markReturned({ fields, properties, content }: Received): void {
    const id = properties.get("messageId");
    for (const entry of this.#unconfirmed.values()) {
      const { message } = entry.outgoing;
      entry.returned ||=
        message.body.length === content.length &&
        message.routingKey.toWellFormed() === fields.routingKey &&
        message.properties.get("messageId") === id &&
        message.body.equals(content);
    }
  }
}
