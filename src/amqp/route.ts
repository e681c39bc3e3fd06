import { directTo, type Route, replayExchangeOf } from "../message/message.js";
import { type BrokerError, brokerErrorOf } from "./broker-error.js";
import type { Channel } from "./channel.js";

const BIND_TRIES = 3;

/** Runs requests on a channel that nothing else uses meanwhile, since the broker closes it over a refusal. */
export type WithChannel = (requests: (channel: Channel) => Promise<void>) => Promise<void>;

/**
 * A route that reaches only one queue: its replay exchange, which keeps a message's routing key, or the default
 * exchange if this user may not declare that. The exchange is never removed, since a consumer may republish a message
 * to the exchange that delivered it, as Celery's retry does. It is auto-delete, so it is deleted with its queue.
 */
export class QueueRoute {
  readonly #withChannel: WithChannel;
  readonly #queue: string;
  readonly #exchange: string;
  #keepsKey = false;

  constructor(withChannel: WithChannel, queue: string) {
    this.#withChannel = withChannel;
    this.#queue = queue;
    this.#exchange = replayExchangeOf(queue);
  }

  get keepsKey(): boolean {
    return this.#keepsKey;
  }

  to(routingKey: string): Route {
    return this.#keepsKey ? { exchange: this.#exchange, routingKey } : directTo(this.#queue);
  }

  /** Sets the route up. Call it again when a message comes back unroutable: somebody may have removed the exchange. */
  async open(): Promise<void> {
    if (Buffer.byteLength(this.#exchange) > 255) return;
    const existed = !(await this.#refusal((channel) => channel.checkExchange(this.#exchange)));
    let refusal: BrokerError | undefined;
    // Between the two requests, somebody can remove the exchange.
    for (let tries = 0; tries < BIND_TRIES && (tries === 0 || refusal?.code === "NOT_FOUND"); tries++) {
      refusal = await this.#refusal(async (channel) => {
        await channel.declareExchange(this.#exchange, "fanout", { autoDelete: true });
        await channel.bind(this.#queue, this.#exchange, "");
      });
    }
    // An administrator can set the exchange up for users who may only write to it.
    this.#keepsKey = !refusal || (existed && refusal?.code === "ACCESS_REFUSED");
    // An exchange that was never bound is never deleted by the broker.
    if (refusal && !existed) await this.#refusal((channel) => channel.deleteExchange(this.#exchange));
  }

  /** For a user who turns out not to be allowed to write to the exchange. */
  useDefaultExchange(): void {
    this.#keepsKey = false;
  }

  #refusal(work: Parameters<WithChannel>[0]): Promise<BrokerError | undefined> {
    return brokerErrorOf(() => this.#withChannel(work));
  }
}
