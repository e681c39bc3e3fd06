import { EventEmitter } from "node:events";
import { channelError } from "../amqp/broker-error.js";
import type { Delivery } from "../amqp/delivery.js";
import type { Publisher } from "../amqp/publisher.js";
import type { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import { hasCode, LazaretError } from "../errors.js";
import { within } from "../waiting.js";
import type { HandlerSettings } from "./attempt.js";
import { type BreakerState, CircuitBreaker } from "./circuit-breaker.js";
import { type ConsumerEvents, type ConsumerStats, emptyStats, type PauseEvent } from "./events.js";
import { type Health, unhealthy, worstOf } from "./health.js";
import { isolationLock, type LockParticipant } from "./isolation-lock.js";
import { checkOrderable } from "./key-order.js";
import { type ConsumerContext, Mover } from "./mover.js";
import { type CloseOptions, type ConsumerSettings, checkCloseOptions } from "./options.js";
import { type Logger, Reporter } from "./reporter.js";
import { Subscription } from "./subscription.js";
import { SuspectRunner } from "./suspects.js";
import { ConsumerTopology } from "./topology.js";
import { Worker } from "./worker.js";

/** The parts of a client that its consumers share. */
export interface SharedClient {
  readonly consuming: ReconnectingConnection;
  readonly publisher: Publisher;
  readonly logger: Logger;
  /** The client, which emits each of the consumer's events too. */
  readonly emitter: EventEmitter;
  readonly maxDelayMs: number;
  closed(consumer: Consumer): void;
}

/** How often the suspect queue and the rest of the topology are looked at. */
const CHECK_INTERVAL_MS = 5000;
/** After its deadline, a close gets this long to give messages back, and as long again to close its channels. */
const CLOSE_GRACE_MS = 1500;

/** A running consumer of one queue, made by `client.consume`. */
export class Consumer extends EventEmitter<ConsumerEvents> {
  readonly queue: string;
  /** With `topology: "existing"`, what this consumer cannot promise. Otherwise empty. */
  readonly protectionsOff: readonly string[];
  readonly #client: SharedClient;
  readonly #context: ConsumerContext;
  readonly #mover: Mover;
  readonly #worker: Worker;
  readonly #subscription: Subscription;
  readonly #suspects: SuspectRunner | undefined;
  readonly #participant: LockParticipant;
  readonly #checkTimer: NodeJS.Timeout;
  #checking = false;
  #paused = false;
  #closed: Promise<void> | undefined;
  /** True after a channel loss that no message caused, until the messages that it requeued have all come again. */
  #blameless = false;

  private constructor(
    client: SharedClient,
    topology: ConsumerTopology,
    work: HandlerSettings,
    settings: ConsumerSettings,
  ) {
    super();
    this.queue = work.definition.name;
    this.protectionsOff = topology.protectionsOff;
    this.#client = client;
    const reporter = new Reporter<ConsumerEvents>(client.logger, [this, client.emitter]);
    const breaker = new CircuitBreaker(settings.breaker, (from) => this.#breakerChanged(from));
    const { consuming, publisher } = client;
    this.#context = { consuming, publisher, topology, work, settings, breaker, reporter, stats: emptyStats() };
    const mover = new Mover(this.#context);
    const sync = (): Promise<void> => this.#subscription.sync();
    const owner = {
      slots: () => this.#slots(),
      stuckChanged: () => this.#update(),
      suspectAdded: () => this.#suspects?.check(),
      becameIdle: () => this.#subscription.update(),
      throttled: () => this.#subscription.throttled(),
      sync,
    };
    const worker = new Worker(this.#context, mover, owner);
    this.#subscription = new Subscription(client.consuming, this.queue, client.maxDelayMs, {
      prefetch: () => this.#prefetch(),
      setUp: (connection) => topology.repair(connection),
      deliver: (delivery) => this.#deliver(delivery),
      lost: (error) => this.#lost(error),
      problem: (error) => reporter.problem(error),
      ordered: settings.orderBy && {
        busy: () => worker.busy,
        givenBack: (count) => {
          this.#context.stats.givenBack += count;
        },
      },
    });
    const { suspectQueue } = topology.policy;
    const mayRun = (): boolean => this.#slots() > 0;
    this.#suspects = suspectQueue
      ? new SuspectRunner(this.#context, suspectQueue, { worker, mover, mayRun })
      : undefined;
    this.#mover = mover;
    this.#worker = worker;
    this.#participant = { wake: () => worker.dispatch(), sync };
    this.#checkTimer = setInterval(() => void this.#checkTopology(), CHECK_INTERVAL_MS).unref();
    isolationLock.join(this.#participant);
  }

  /** For `Client` alone: use `client.consume`. */
  static async start(client: SharedClient, work: HandlerSettings, settings: ConsumerSettings): Promise<Consumer> {
    if (settings.orderBy) checkOrderable(work.definition, settings);
    for (;;) {
      const connection = await client.consuming.ready();
      let consumer: Consumer | undefined;
      try {
        const topology = await ConsumerTopology.start(connection, work.definition, settings.topology);
        consumer = new Consumer(client, topology, work, settings);
        await consumer.#subscription.start(connection);
      } catch (error) {
        await consumer?.close({ timeout: "0ms" });
        if (connection.isOpen || hasCode(error, "INVALID_INPUT")) throw error;
        continue;
      }
      if (consumer.protectionsOff.length > 0) {
        const text = `Queue "${consumer.queue}" runs on an existing topology, without: `;
        consumer.#context.reporter.log("warn", `${text}${consumer.protectionsOff.join("; ")}.`);
      }
      if (settings.orderBy && work.definition.type === "classic" && work.definition.crashIsolation) {
        const text =
          `Queue "${consumer.queue}" has no crash isolation under orderBy, because a classic queue cannot tell a crash ` +
          "from a shutdown. Use a quorum queue, or set crashIsolation: false.";
        consumer.#context.reporter.log("warn", text);
      }
      consumer.#suspects?.check();
      return consumer;
    }
  }

  /** Whether it is paused, by `pause` or by the circuit breaker. */
  get paused(): boolean {
    return this.#paused || this.#context.breaker.state !== "closed";
  }

  /**
   * Starts no more handlers until `resume`, also across reconnects. Running ones finish, and waiting messages go back
   * to the queue without using an attempt. Resolves once the broker has stopped delivering; a handler may call it.
   * With `orderBy` the messages go back only when the running handlers have ended, and it does not wait for that.
   */
  async pause(): Promise<void> {
    if (!this.#paused && !this.#closed) {
      this.#paused = true;
      this.#announce("paused", "user");
    }
    this.#update();
    await this.#subscription.throttled();
  }

  /** Undoes `pause`, and closes the circuit breaker. */
  async resume(): Promise<void> {
    if (this.#closed) throw new LazaretError("CLOSED", `The consumer of "${this.queue}" is closed.`);
    const wasPaused = this.#paused;
    this.#paused = false;
    this.#context.breaker.reset();
    if (wasPaused) this.#announce("resumed", "user");
    this.#update();
    await this.#subscription.adjusted();
  }

  stats(): ConsumerStats {
    return { ...this.#context.stats };
  }

  health(): Health {
    const name = `The consumer of "${this.queue}"`;
    if (this.#closed) return unhealthy("yellow", `${name} is closed.`, { ready: false });
    const { stuck } = this.#context.stats;
    const { problem, failed } = this.#subscription;
    const held = this.#mover.problem;
    const pausedBy = this.#paused ? "pause()" : "its circuit breaker";
    return worstOf([
      stuck > 0 && unhealthy("red", `${name} has stuck handlers: ${stuck}.`, { live: false, ready: false }),
      problem && unhealthy("red", problem.message, failed ? { live: false, ready: false } : { ready: false }),
      held && unhealthy("red", held.message, { ready: false }),
      this.paused && unhealthy("yellow", `${name} is paused by ${pausedBy}.`, { ready: false }),
    ]);
  }

  /**
   * Stops deliveries and waits for running handlers. At the deadline it aborts them and gives their messages back,
   * which uses no attempt. It ends at most three seconds after the deadline, whatever the handlers and the broker do.
   */
  async close(options: CloseOptions = {}): Promise<void> {
    const timeoutMs = checkCloseOptions(options);
    this.#closed ??= Promise.resolve().then(() => this.#shutDown(timeoutMs));
    await this.#closed;
  }

  async #shutDown(timeoutMs: number): Promise<void> {
    const deadline = performance.now() + timeoutMs;
    clearInterval(this.#checkTimer);
    this.#update();
    await within(timeoutMs, this.#subscription.throttled());
    const finished = await this.#worker.idle(deadline - performance.now());
    this.#mover.stop();
    if (!finished) {
      this.#worker.interruptAll(new LazaretError("CLOSED", `The consumer of "${this.queue}" is closing.`));
      await this.#worker.idle(CLOSE_GRACE_MS);
    }
    await within(CLOSE_GRACE_MS, Promise.all([this.#subscription.close(), this.#suspects?.close()]));
    isolationLock.leave(this.#participant);
    this.#client.closed(this);
  }

  #isStopped(): boolean {
    const { settings, stats } = this.#context;
    // With every slot stuck, the messages are better off in the queue, where another process can take them.
    return this.#paused || this.#closed !== undefined || stats.stuck >= settings.concurrency;
  }

  #prefetch(): number {
    const { settings, breaker } = this.#context;
    if (this.#isStopped()) return 0;
    // Ordered messages are held through an outage, since a requeue for each probe would use up their deliveries.
    if (settings.orderBy || breaker.state === "closed") return settings.prefetch;
    return breaker.state === "probing" ? 1 : 0;
  }

  #slots(): number {
    const { concurrency } = this.#context.settings;
    const { stuck } = this.#context.stats;
    const { state } = this.#context.breaker;
    if (this.#isStopped() || state === "open") return 0;
    return state === "probing" ? stuck + 1 : concurrency;
  }

  #update(): void {
    this.#subscription.update();
    this.#worker.dispatch();
    this.#suspects?.check();
  }

  #deliver(delivery: Delivery): void {
    this.#blameless &&= delivery.redelivered;
    this.#worker.accept(delivery, this.#blameless);
  }

  #lost(error: LazaretError): void {
    this.#blameless = isolationLock.isBlameless(error);
    this.#worker.interruptLost(error);
  }

  #breakerChanged(from: BreakerState): void {
    if (from === "closed") this.#announce("paused", "circuit-breaker");
    else if (this.#context.breaker.state === "closed") this.#announce("resumed", "circuit-breaker");
    this.#update();
  }

  #announce(name: "paused" | "resumed", by: PauseEvent["by"]): void {
    const { reporter } = this.#context;
    reporter.log(by === "user" ? "info" : "warn", `The consumer of "${this.queue}" was ${name} by the ${by}.`);
    reporter.emit(name, { queue: this.queue, by });
  }

  async #checkTopology(): Promise<void> {
    const { consuming, topology, reporter } = this.#context;
    if (this.#checking || !consuming.current || this.#subscription.failed) return;
    this.#checking = true;
    const problem = await topology.checkTopology(consuming.current).catch(channelError);
    this.#checking = false;
    if (problem && problem.code !== "UNREACHABLE" && !this.#closed) reporter.problem(problem);
    this.#suspects?.check();
  }
}
