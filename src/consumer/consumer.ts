import { EventEmitter } from "node:events";
import { channelError } from "../amqp/broker-error.js";
import type { Delivery } from "../amqp/delivery.js";
import type { Publisher } from "../amqp/publisher.js";
import type { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import { LazaretError } from "../errors.js";
import { within } from "../waiting.js";
import type { Work } from "./attempt.js";
import { Breaker, type BreakerState } from "./breaker.js";
import { type ConsumerEvents, type ConsumerStats, emptyStats, type PauseEvent } from "./events.js";
import { gate, type Member } from "./gate.js";
import { ailing, type Health, worstOf } from "./health.js";
import { type CloseOptions, type ConsumerSettings, checkCloseOptions } from "./options.js";
import { type Logger, Reporter } from "./reporter.js";
import { Settler, type SettlerContext } from "./settler.js";
import { Setup } from "./setup.js";
import { Subscription } from "./subscription.js";
import { Suspects } from "./suspects.js";
import { Worker } from "./worker.js";

/** What a client lends to each of its consumers. */
export interface Host {
  readonly link: ReconnectingConnection;
  readonly publisher: Publisher;
  readonly logger: Logger;
  /** Emits the consumer's events after it. */
  readonly emitter: EventEmitter;
  readonly maxDelayMs: number;
  closed(consumer: Consumer): void;
}

/** How often the suspect queue and the rest of the topology are looked at. */
const PATROL_MS = 5000;
/** After its deadline, a close gets this long to give messages back, and as long again to close its channels. */
const CLOSE_GRACE_MS = 1500;

/** A running consumer of one queue, made by `client.consume`. */
export class Consumer extends EventEmitter<ConsumerEvents> {
  readonly queue: string;
  /** With `topology: "existing"`, what this consumer cannot promise. Otherwise empty. */
  readonly protectionsOff: readonly string[];
  readonly #host: Host;
  readonly #settings: ConsumerSettings;
  readonly #around: SettlerContext;
  readonly #breaker: Breaker;
  readonly #settler: Settler;
  readonly #worker: Worker;
  readonly #subscription: Subscription;
  readonly #suspects: Suspects | undefined;
  readonly #member: Member;
  readonly #patrolTimer: NodeJS.Timeout;
  #patrolling = false;
  #paused = false;
  #closed: Promise<void> | undefined;
  /** From a loss that no message is to blame for, until the messages that it sent back have all come again. */
  #excusing = false;

  private constructor(host: Host, setup: Setup, work: Work, settings: ConsumerSettings) {
    super();
    this.queue = work.definition.name;
    this.protectionsOff = setup.protectionsOff;
    this.#host = host;
    this.#settings = settings;
    const reporter = new Reporter<ConsumerEvents>(host.logger, [this, host.emitter]);
    this.#around = { link: host.link, publisher: host.publisher, setup, reporter, stats: emptyStats() };
    const breaker = new Breaker(settings.breaker, (from) => this.#breakerChanged(from));
    const settler = new Settler(this.#around);
    const sync = (): Promise<void> => this.#subscription.sync();
    const employer = {
      slots: () => this.#slots(),
      stuckChanged: () => this.#update(),
      suspectAdded: () => this.#suspects?.look(),
      throttled: () => this.#subscription.throttled(),
      sync,
    };
    const worker = new Worker(this.#around, { work, settings, settler, breaker, employer });
    this.#subscription = new Subscription(
      host.link,
      this.queue,
      {
        prefetch: () => (this.#slots() === 0 ? 0 : breaker.state === "probing" ? 1 : settings.prefetch),
        setUp: (connection) => setup.repair(connection),
        deliver: (delivery) => this.#deliver(delivery),
        lost: (error) => this.#lost(error),
        problem: (error) => reporter.problem(error),
      },
      host.maxDelayMs,
    );
    const { suspectQueue } = setup.policy;
    const mayRun = (): boolean => this.#slots() > 0;
    this.#suspects = suspectQueue ? new Suspects(this.#around, suspectQueue, { worker, settler, mayRun }) : undefined;
    this.#breaker = breaker;
    this.#settler = settler;
    this.#worker = worker;
    this.#member = { wake: () => worker.dispatch(), sync };
    this.#patrolTimer = setInterval(() => void this.#patrol(), PATROL_MS).unref();
    gate.join(this.#member);
  }

  /** For `Client` alone: use `client.consume`. */
  static async start(host: Host, work: Work, settings: ConsumerSettings): Promise<Consumer> {
    for (;;) {
      const connection = await host.link.ready();
      let consumer: Consumer | undefined;
      try {
        consumer = new Consumer(
          host,
          await Setup.start(connection, work.definition, settings.topology),
          work,
          settings,
        );
        await consumer.#subscription.start(connection);
      } catch (error) {
        await consumer?.close({ timeout: "0ms" });
        if (connection.isOpen) throw error;
        continue;
      }
      if (consumer.protectionsOff.length > 0) {
        const text = `Queue "${consumer.queue}" runs on an existing topology, without: `;
        consumer.#around.reporter.log("warn", `${text}${consumer.protectionsOff.join("; ")}.`);
      }
      consumer.#suspects?.look();
      return consumer;
    }
  }

  /** Whether `pause` or the circuit breaker holds it. */
  get paused(): boolean {
    return this.#paused || this.#breaker.state !== "closed";
  }

  /**
   * Starts no more handlers until `resume`, also across reconnects. Running ones finish, and waiting messages go back
   * to the queue without using an attempt. Resolves once the broker has stopped delivering; a handler may call it.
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
    this.#breaker.reset();
    if (wasPaused) this.#announce("resumed", "user");
    this.#update();
    await this.#subscription.adjusted();
  }

  stats(): ConsumerStats {
    return { ...this.#around.stats };
  }

  health(): Health {
    const name = `The consumer of "${this.queue}"`;
    if (this.#closed) return ailing("yellow", `${name} is closed.`, { ready: false });
    const { stuck } = this.#around.stats;
    const { problem, failed } = this.#subscription;
    const held = this.#settler.problem;
    const pausedBy = this.#paused ? "pause()" : "its circuit breaker";
    return worstOf([
      stuck > 0 && ailing("red", `${name} has stuck handlers: ${stuck}.`, { live: false, ready: false }),
      problem && ailing("red", problem.message, failed ? { live: false, ready: false } : { ready: false }),
      held && ailing("red", held.message, { ready: false }),
      this.paused && ailing("yellow", `${name} is paused by ${pausedBy}.`, { ready: false }),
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
    clearInterval(this.#patrolTimer);
    this.#update();
    await within(timeoutMs, this.#subscription.throttled());
    const finished = await this.#worker.idle(deadline - performance.now());
    this.#settler.stop();
    if (!finished) {
      this.#worker.interruptAll(new LazaretError("CLOSED", `The consumer of "${this.queue}" is closing.`));
      await this.#worker.idle(CLOSE_GRACE_MS);
    }
    await within(CLOSE_GRACE_MS, Promise.all([this.#subscription.close(), this.#suspects?.close()]));
    gate.leave(this.#member);
    this.#host.closed(this);
  }

  #slots(): number {
    const { concurrency } = this.#settings;
    const { stuck } = this.#around.stats;
    const { state } = this.#breaker;
    // With every slot stuck, the messages are better off in the queue, where another process can take them.
    if (this.#paused || this.#closed || state === "open" || stuck >= concurrency) return 0;
    return state === "probing" ? stuck + 1 : concurrency;
  }

  #update(): void {
    this.#subscription.update();
    this.#worker.dispatch();
    this.#suspects?.look();
  }

  #deliver(delivery: Delivery): void {
    this.#excusing &&= delivery.redelivered;
    this.#worker.accept(delivery, this.#excusing);
  }

  #lost(error: LazaretError): void {
    this.#excusing = gate.excuses(error);
    this.#worker.interruptLost(error);
  }

  #breakerChanged(from: BreakerState): void {
    if (from === "closed") this.#announce("paused", "circuit-breaker");
    else if (this.#breaker.state === "closed") this.#announce("resumed", "circuit-breaker");
    this.#update();
  }

  #announce(name: "paused" | "resumed", by: PauseEvent["by"]): void {
    const { reporter } = this.#around;
    reporter.log(by === "user" ? "info" : "warn", `The consumer of "${this.queue}" was ${name} by the ${by}.`);
    reporter.emit(name, { queue: this.queue, by });
  }

  async #patrol(): Promise<void> {
    const { link, setup, reporter } = this.#around;
    if (this.#patrolling || !link.current || this.#subscription.failed) return;
    this.#patrolling = true;
    const problem = await setup.patrol(link.current).catch(channelError);
    this.#patrolling = false;
    if (problem && problem.code !== "UNREACHABLE" && !this.#closed) reporter.problem(problem);
    this.#suspects?.look();
  }
}
