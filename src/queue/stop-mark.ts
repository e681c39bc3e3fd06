import { BrokerError } from "../amqp/broker-error.js";
import type { Channel } from "../amqp/channel.js";
import { refusalToDeclareExchange } from "../amqp/permissions.js";
import { helperNameOf } from "../topology/names.js";
import type { BrokerSession } from "./session.js";

/**
 * Says that a queue's first messages have used up half of their deliveries and could not be copied. A message's count
 * can be learned only by spending another delivery, so this is recorded where every later reader on any machine finds
 * it: as an exchange that is bound to nothing.
 */
export class StopMark {
  readonly #session: BrokerSession;
  readonly #name: string;

  constructor(session: BrokerSession, queue: string) {
    this.#session = session;
    this.#name = helperNameOf("lazaret.stop.", queue);
  }

  async canBeSet(): Promise<boolean> {
    return (await refusalToDeclareExchange(this.#session.reader, this.#name)) === undefined;
  }

  isSet(): Promise<boolean> {
    return this.#isDone((channel) => channel.checkExchange(this.#name));
  }

  async set(): Promise<void> {
    await this.#isDone((channel) => channel.declareExchange(this.#name, "fanout"));
  }

  async clear(): Promise<void> {
    await this.#isDone((channel) => channel.deleteExchange(this.#name));
  }

  async #isDone(request: (channel: Channel) => Promise<void>): Promise<boolean> {
    try {
      await this.#session.onSpareChannel(request);
      return true;
    } catch (error) {
      if (error instanceof BrokerError) return false;
      throw error;
    }
  }
}
