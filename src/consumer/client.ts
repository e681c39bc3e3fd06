import { EventEmitter } from "node:events";
import { Publisher } from "../amqp/publisher.js";
import { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import { LazaretError } from "../errors.js";
import { checkDefinition, type QueueDefinition } from "../topology/definition.js";
import { refuse } from "../topology/validation.js";
import { Condition } from "../waiting.js";
import { Consumer, type SharedClient } from "./consumer.js";
import type { ConsumerEvents, ConsumerStats } from "./events.js";
import type { Handler } from "./handler.js";
import { type Health, unhealthy, worstOf } from "./health.js";
import {
  type ClientSettings,
  type CloseOptions,
  type ConnectOptions,
  type ConsumeOptions,
  checkCloseOptions,
  checkConnectOptions,
  checkConsumeOptions,
} from "./options.js";
import { outgoingMessage, type PublishOptions } from "./outgoing.js";
import { Reporter } from "./reporter.js";
import { startSend } from "./tracing.js";

/** No listener is needed, not even for `error`. */
export interface ClientEvents extends ConsumerEvents {
  /** Both connections are back after a loss. The URL has no password. */
  connected: [event: { readonly url: string }];
  disconnected: [error: LazaretError];
}

/** Counters since the start, which only grow. */
export interface ClientStats {
  published: number;
  publishFailed: number;
  reconnects: number;
  /** One entry for each open consumer. */
  consumers: (ConsumerStats & { queue: string })[];
}

/** Publishes that have no answer when the handlers are done get at least this long. */
const PUBLISH_GRACE_MS = 1000;

/**
 * Two self-repairing connections to a broker: one consumes, the other publishes, so that an alarm, which blocks
 * publishers, does not block acks. Made by `connect`.
 */
export class Client extends EventEmitter<ClientEvents> {
  readonly #consuming: ReconnectingConnection;
  readonly #publishing: ReconnectingConnection;
  /** For the user's publishes. Consumers have another, so that a bad publish cannot close a channel that they need. */
  readonly #publisher: Publisher;
  readonly #shared: SharedClient;
  readonly #reporter: Reporter<ClientEvents>;
  readonly #consumers = new Set<Consumer>();
  readonly #changed = new Condition();
  readonly #counts = { published: 0, publishFailed: 0, reconnects: 0 };
  #unanswered = 0;
  #outage: LazaretError | undefined;
  #closed: Promise<void> | undefined;

  private constructor({ urls, name, logger, tls, maxDelayMs, confirmTimeoutMs }: ClientSettings) {
    super();
    this.#consuming = new ReconnectingConnection(urls, { name, tls, maxDelayMs });
    this.#publishing = new ReconnectingConnection(urls, { name: `${name} (publishing)`, tls, maxDelayMs });
    this.#reporter = new Reporter(logger, [this]);
    const publisher = (): Publisher => new Publisher(() => this.#publishing.ready(), confirmTimeoutMs);
    this.#publisher = publisher();
    const closed = (consumer: Consumer): void => void this.#consumers.delete(consumer);
    this.#shared = { consuming: this.#consuming, publisher: publisher(), logger, emitter: this, maxDelayMs, closed };
    for (const connection of [this.#consuming, this.#publishing]) this.#watch(connection);
  }

  /** Use `connect`. */
  static async open(settings: ClientSettings): Promise<Client> {
    const client = new Client(settings);
    try {
      await client.#consuming.open();
      await client.#publishing.open();
    } catch (error) {
      await client.close();
      throw error;
    }
    return client;
  }

  /** Declares or checks the queue's topology, and resolves once it is consuming. */
  async consume<Body>(
    queue: QueueDefinition<Body>,
    handler: Handler<Body>,
    options: ConsumeOptions<NoInfer<Body>> = {},
  ): Promise<Consumer> {
    const definition = checkDefinition(queue);
    if (typeof handler !== "function") refuse(`The consumer of "${definition.name}" needs a handler function.`);
    const settings = checkConsumeOptions(options, definition.name);
    const closedError = (): LazaretError => new LazaretError("CLOSED", "The client is closed.");
    if (this.#closed) throw closedError();
    const work = { definition, handler: handler as Handler, timeoutMs: settings.timeoutMs };
    const consumer = await Consumer.start(this.#shared, work, settings);
    if (this.#closed) {
      await consumer.close({ timeout: "0ms" });
      throw closedError();
    }
    this.#consumers.add(consumer);
    return consumer;
  }

  /**
   * Sends a persistent message with an id, and resolves once a queue holds it. Otherwise it fails with a `PublishError`,
   * whose `outcome` says whether sending again could make a duplicate. While disconnected it waits, up to `confirmTimeout`.
   */
  async publish(options: PublishOptions): Promise<{ messageId: string }> {
    let message = outgoingMessage(options);
    const { exchange, routingKey, properties } = message;
    const messageId = properties.get("messageId") as string;
    const span = startSend(exchange, {
      "messaging.message.id": messageId,
      "messaging.rabbitmq.destination.routing_key": routingKey,
    });
    if (span) message = { ...message, properties: properties.with({ headers: properties.headers.with(span.headers) }) };
    this.#unanswered++;
    try {
      await this.#publisher.publish({ exchange, routingKey, form: () => message });
      this.#counts.published++;
      span?.end();
      return { messageId };
    } catch (error) {
      this.#counts.publishFailed++;
      span?.end({ error });
      throw error;
    } finally {
      if (--this.#unanswered === 0) this.#changed.notify();
    }
  }

  /** The health of both connections and of every open consumer. */
  health(): Health {
    const alarm = this.#publishing.current?.blocked;
    return worstOf([
      this.#closed && unhealthy("yellow", "The client is closed.", { ready: false }),
      this.#outage && unhealthy("red", this.#outage.message, { ready: false }),
      alarm !== undefined && unhealthy("red", blockedText(alarm), { ready: false }),
      ...[...this.#consumers].map((consumer) => consumer.health()),
    ]);
  }

  stats(): ClientStats {
    const consumers = [...this.#consumers].map((consumer) => ({ queue: consumer.queue, ...consumer.stats() }));
    return { ...this.#counts, consumers };
  }

  /** Closes every consumer as `consumer.close` does, waits for publishes, and disconnects. Handlers can publish until then. */
  async close(options: CloseOptions = {}): Promise<void> {
    const deadline = performance.now() + checkCloseOptions(options);
    const shutDown = async (): Promise<void> => {
      await Promise.all([...this.#consumers].map((consumer) => consumer.close(options)));
      await this.#changed.until(() => this.#unanswered === 0, Math.max(deadline - performance.now(), PUBLISH_GRACE_MS));
      this.#publisher.close();
      this.#shared.publisher.close();
      await Promise.all([this.#consuming.close(), this.#publishing.close()]);
    };
    this.#closed ??= shutDown();
    await this.#closed;
  }

  #watch(connection: ReconnectingConnection): void {
    const reporter = this.#reporter;
    connection.on("down", (error) => {
      if (this.#outage) return;
      this.#outage = error;
      reporter.log("warn", `${error.message} Reconnecting.`);
      reporter.emit("disconnected", error);
    });
    connection.on("failed", (error) => {
      this.#outage = error;
      reporter.problem(error);
    });
    connection.on("up", ({ address }) => {
      if (!this.#outage || !this.#consuming.current || !this.#publishing.current) return;
      this.#outage = undefined;
      this.#counts.reconnects++;
      reporter.log("warn", `Connected to ${address.display} again.`);
      reporter.emit("connected", { url: address.display });
    });
    connection.on("blocked", (reason) => reporter.problem(new LazaretError("BROKER_ERROR", blockedText(reason))));
    connection.on("unblocked", () => reporter.log("warn", "The broker takes publishes again."));
  }
}

function blockedText(reason: string): string {
  return `The broker blocks publishers (${reason}). Publishes and failed messages wait until its alarm clears.`;
}

/**
 * Connects to a broker, or to the first of several that answers. It fails at once where none does, or where the login or
 * the vhost is refused. From then on the client reconnects by itself, trying each URL in turn, until it is closed.
 */
export async function connect(url: string | readonly string[], options: ConnectOptions = {}): Promise<Client> {
  return Client.open(checkConnectOptions(url, options));
}
