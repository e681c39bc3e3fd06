import type { Delivery } from "../../amqp/delivery.js";
import { move } from "../../amqp/move.js";
import { Publisher } from "../../amqp/publisher.js";
import { ReconnectingConnection } from "../../amqp/reconnecting-connection.js";
import { type Client, connect } from "../../consumer/client.js";
import { copyOf } from "../../message/copy.js";
import type { Route } from "../../message/message.js";
import type { BrokerAccess } from "../../queue/session.js";
import { backoff, Condition, pause } from "../../waiting.js";

const NAME = "lazaret demo (shop)";
const MAX_DELAY_MS = 5000;
const PREFETCH = 10;

/** The live shop's connections: a Lazaret client, and plain AMQP for the consumers that imitate other frameworks. */
export class ShopConnections {
  readonly client: Client;
  readonly #connection: ReconnectingConnection;
  readonly #publisher: Publisher;
  readonly #closing = new AbortController();
  readonly #onProblem: (error: unknown) => void;

  private constructor(client: Client, connection: ReconnectingConnection, onProblem: (error: unknown) => void) {
    this.client = client;
    this.#connection = connection;
    this.#publisher = new Publisher(() => connection.ready());
    this.#onProblem = (error) => {
      if (!this.#closing.signal.aborted) onProblem(error);
    };
    client.on("error", this.#onProblem);
  }

  static async connect({ url, tls }: BrokerAccess, onProblem: (error: unknown) => void): Promise<ShopConnections> {
    const client = await connect(url, { name: NAME, tls, logger: false });
    const connection = new ReconnectingConnection([url], {
      name: `${NAME} (simulated frameworks)`,
      tls,
      maxDelayMs: MAX_DELAY_MS,
    });
    try {
      await connection.open();
    } catch (error) {
      await client.close();
      throw error;
    }
    return new ShopConnections(client, connection, onProblem);
  }

  /** Consumes without the library until `close`, also after a loss. `handle` settles the delivery, unless it throws. */
  async consumePlainly(queue: string, handle: (delivery: Delivery) => unknown): Promise<void> {
    const { signal } = this.#closing;
    const subscribe = async (): Promise<{ ended: Promise<unknown> }> => {
      const channel = await (await this.#connection.ready()).channel();
      const changed = new Condition();
      channel.on("close", () => changed.notify()).on("cancel", () => void channel.close());
      channel.on("delivery", async (delivery) => {
        try {
          await handle(delivery);
        } catch (error) {
          this.#onProblem(error);
          await pause(MAX_DELAY_MS, signal);
          delivery.requeue();
        }
      });
      await channel.consume(queue, PREFETCH);
      return { ended: changed.until(() => !channel.isOpen) };
    };
    const keepUp = async (first: Promise<unknown>): Promise<void> => {
      await first;
      for (let losses = 0; !signal.aborted; losses++) {
        await pause(backoff(losses, MAX_DELAY_MS), signal);
        await subscribe().then(({ ended }) => ended, this.#onProblem);
      }
    };
    void keepUp((await subscribe()).ended);
  }

  /** Parks a delivery as a framework does: it publishes a copy with more headers, then acks. */
  async republish(delivery: Delivery, route: Route, headers: Record<string, unknown> = {}): Promise<void> {
    const copy = copyOf(delivery, "failure", route, delivery.properties.headers.with(headers));
    await move(this.#publisher, delivery, copy);
  }

  async depthOf(queue: string): Promise<number> {
    const connection = await this.#connection.ready();
    return (await connection.withChannel((channel) => channel.counts(queue))).ready;
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#publisher.close();
    await Promise.all([this.client.close({ timeout: "2s" }), this.#connection.close()]);
  }
}
