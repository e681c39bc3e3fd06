import type { Delivery } from "../amqp/delivery.js";
import { LazaretError } from "../errors.js";
import { Condition, within } from "../waiting.js";
import { Attempt, type AttemptResult, type Work } from "./attempt.js";
import type { Breaker } from "./breaker.js";
import { type ArrivalDecision, decideArrival, hopeless } from "./decide.js";
import { gate } from "./gate.js";
import { readHistory } from "./history.js";
import type { ConsumerSettings } from "./options.js";
import type { Settlement, Settler, SettlerContext } from "./settler.js";
import { type Span, startProcess } from "./tracing.js";

/** The consumer, as its worker sees it. */
export interface Employer {
  /** How many handlers may run now. At 0, what arrives is given back. */
  slots(): number;
  /** The number of stuck handlers has changed. */
  stuckChanged(): void;
  /** A message has been moved to the suspect queue. */
  suspectAdded(): void;
  throttled(): Promise<void>;
  sync(): Promise<void>;
}

/** A handler that still runs this long after its signal was aborted is stuck. */
const GRACE_MS = 1000;

/** Takes each delivery from its arrival, through a handler, to its settlement. */
export class Worker {
  readonly #around: SettlerContext;
  readonly #work: Work;
  readonly #settings: ConsumerSettings;
  readonly #settler: Settler;
  readonly #breaker: Breaker;
  readonly #employer: Employer;
  // These two are replaced when empty. In V8, a long-lived Set or Map keeps what has left it until a full collection.
  #waiting = new Set<Settlement>();
  /** Each has a slot until its handler returns, whatever has become of its message. */
  #attempts = new Map<Attempt, Delivery>();
  readonly #changed = new Condition();
  #tasks = 0;
  #flaggedInARow = 0;
  #dispatching = false;

  constructor(
    around: SettlerContext,
    parts: { work: Work; settings: ConsumerSettings; settler: Settler; breaker: Breaker; employer: Employer },
  ) {
    this.#around = around;
    this.#work = parts.work;
    this.#settings = parts.settings;
    this.#settler = parts.settler;
    this.#breaker = parts.breaker;
    this.#employer = parts.employer;
  }

  /** `excused`: this process lived through the loss that brought the message back. */
  accept(message: Delivery, excused: boolean): void {
    const { policy } = this.#around.setup;
    const job = { message, history: readHistory(message, policy), policy, suspect: false };
    // A broker's restart flags a classic queue's whole backlog. A crash sends back one prefetch, to the head.
    this.#flaggedInARow = message.redelivered && !job.history.counted ? this.#flaggedInARow + 1 : 0;
    const afterRestart = this.#flaggedInARow > this.#settings.prefetch;
    const decision = decideArrival(policy, job.history, excused || afterRestart, Date.now());
    this.#around.stats.received++;
    if (decision.action === "handle") this.#enqueue(job);
    else if (decision.action === "postpone") this.track(this.#settler.postpone(job, decision.wait.queue));
    else this.#holdHandlersFor(this.#setAside(job, decision));
  }

  /** Starts what may start, or gives back what may not. It waits for the rest of a batch of deliveries to be sorted. */
  dispatch(): void {
    if (this.#dispatching || this.#waiting.size === 0) return;
    this.#dispatching = true;
    queueMicrotask(() => {
      this.#dispatching = false;
      const slots = this.#employer.slots();
      for (const job of this.#waiting) {
        if (slots > 0 && (this.#attempts.size >= slots || !gate.isOpen)) break;
        this.#waiting.delete(job);
        if (job.message.held) this.track(slots > 0 ? this.run(job) : this.#giveBack(job, false));
      }
      if (this.#waiting.size === 0) this.#waiting = new Set();
      this.#changed.notify();
    });
  }

  /** Runs the handler on a message now, and settles it. `ended` is called when the handler is over or stuck. */
  async run(job: Settlement, ended?: () => void): Promise<void> {
    const { message, history, policy } = job;
    const span = startProcess(policy.queue, history.headers, () => ({
      "messaging.message.id": message.properties.get("messageId"),
      "messaging.rabbitmq.destination.routing_key": history.routingKey,
      "lazaret.attempt": history.failedAttempts + 1,
    }));
    this.#settler.tell(job, "started");
    const start = (): Attempt => new Attempt(this.#work, message, history);
    const attempt = span ? span.activate(start) : start();
    this.#attempts.set(attempt, message);
    this.#around.stats.running++;
    gate.handlerStarted();

    const result = await attempt.result;
    span?.end(result.kind === "failed" ? result : undefined);
    if (result.kind !== "interrupted") this.#settler.tell(job, result.kind);
    const settled = this.#settle(job, result, span);
    if (attempt.running) await this.#outwait(attempt);
    else this.#free(attempt);
    gate.handlerEnded();
    ended?.();
    await settled;
  }

  /** Aborts the handlers whose messages have gone back to the queue. */
  interruptLost(reason: LazaretError): void {
    for (const job of this.#waiting) if (!job.message.held) this.#waiting.delete(job);
    for (const [attempt, message] of this.#attempts) if (!message.held) attempt.interrupt(reason);
    this.#changed.notify();
  }

  interruptAll(reason: LazaretError): void {
    for (const attempt of this.#attempts.keys()) attempt.interrupt(reason);
  }

  /** Counts `task` as work that a close waits for. */
  track(task: Promise<unknown>): void {
    this.#tasks++;
    const done = (): void => {
      if (--this.#tasks === 0) this.#changed.notify();
    };
    task.then(done, (cause: unknown) => {
      const text = `The consumer of "${this.#work.definition.name}" failed to settle a message, which stays in its queue.`;
      this.#around.reporter.problem(new LazaretError("BROKER_ERROR", `${text} ${String(cause)}`, { cause }));
      done();
    });
  }

  /** True once every message is settled, or false after `ms`. */
  idle(ms: number): Promise<boolean> {
    return this.#changed.until(() => this.#tasks === 0 && this.#waiting.size === 0, ms);
  }

  #enqueue(job: Settlement): void {
    this.#waiting.add(job);
    this.dispatch();
  }

  #holdHandlersFor(moved: Promise<void>): void {
    this.track(moved);
    this.track(gate.holdFor(moved.then(() => this.#employer.sync())));
  }

  async #setAside(job: Settlement, decision: ArrivalDecision & { action: "mark" | "isolate" }): Promise<void> {
    if (decision.action === "mark") {
      if (await this.#settler.mark(job, decision.interruptions)) return;
      // A full queue takes no copy. Handling it unmarked could crash the process for ever.
      if (job.policy.suspectQueue === undefined) return this.#enqueue(job);
    }
    await this.#settler.isolate(job);
    this.#employer.suspectAdded();
  }

  async #settle(job: Settlement, result: AttemptResult, span: Span | undefined): Promise<void> {
    const { stats } = this.#around;
    if (result.kind === "interrupted") return this.#giveBack(job, false);
    if (result.kind === "handled") {
      if (job.message.ack()) stats.handled++;
      return this.#breaker.succeeded();
    }
    if (result.cause === "timeout") stats.timedOut++;
    const permanent = hopeless(result, this.#settings.isPermanent);
    if (!permanent && this.#breaker.failed()) return this.#giveBack(job, true);
    // A message that came without a trace starts one, which its retries and replays continue.
    const trace = span && Object.entries(span.headers).filter(([name]) => !job.history.headers.has(name));
    return this.#settler.fail(job, result, permanent, trace && Object.fromEntries(trace));
  }

  async #giveBack(job: Settlement, toTail: boolean): Promise<void> {
    if (!job.message.held) return;
    await this.#employer.throttled();
    await this.#settler.giveBack(job, toTail);
  }

  /** Resolves when an aborted handler returns or is found stuck. Its slot is freed only when it returns. */
  async #outwait(attempt: Attempt): Promise<void> {
    const { stats, reporter } = this.#around;
    if (await within(GRACE_MS, attempt.returned)) return this.#free(attempt);
    stats.stuck++;
    this.#employer.stuckChanged();
    const text =
      `A handler of "${this.#work.definition.name}" is stuck: it ignores its aborted signal, and keeps its slot ` +
      "until it returns. Pass the signal to what it awaits.";
    reporter.problem(new LazaretError("HANDLER_STUCK", text));
    void attempt.returned.then(() => {
      stats.stuck--;
      this.#free(attempt);
      this.#employer.stuckChanged();
    });
  }

  #free(attempt: Attempt): void {
    this.#attempts.delete(attempt);
    if (this.#attempts.size === 0) this.#attempts = new Map();
    this.#around.stats.running--;
    this.dispatch();
  }
}
