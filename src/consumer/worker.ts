import type { Delivery } from "../amqp/delivery.js";
import { LazaretError } from "../errors.js";
import { Condition, within } from "../waiting.js";
import { Attempt, type AttemptResult } from "./attempt.js";
import type { ConsumedMessage } from "./copies.js";
import { type ArrivalDecision, decideArrival, decideOrderedArrival, permanentReason } from "./decide.js";
import { readHistory } from "./history.js";
import { isolationLock } from "./isolation-lock.js";
import { KeyOrder, OrderedMessage } from "./key-order.js";
import type { ConsumerContext, Mover } from "./mover.js";
import { type Span, startProcess } from "./tracing.js";

/** What a worker needs from its consumer. */
export interface WorkerOwner {
  /** How many handlers may run now. At 0, what arrives is given back, unless order is kept. */
  slots(): number;
  /** The number of stuck handlers has changed. */
  stuckChanged(): void;
  /** A message has been moved to the suspect queue. */
  suspectAdded(): void;
  /** With `orderBy`: `busy` has become false. */
  becameIdle(): void;
  throttled(): Promise<void>;
  sync(): Promise<void>;
}

/** A handler that still runs this long after its signal was aborted is stuck. */
const GRACE_MS = 1000;

/** Takes each delivery from its arrival, through a handler, to its settlement. */
export class Worker {
  readonly #context: ConsumerContext;
  readonly #mover: Mover;
  readonly #owner: WorkerOwner;
  /** With `orderBy`, messages wait here and not in `#waiting`. */
  readonly #order: KeyOrder | undefined;
  // These two are replaced when empty. In V8, a long-lived Set or Map keeps what has left it until a full collection.
  #waiting = new Set<ConsumedMessage>();
  /** Each has a slot until its handler returns, whatever has become of its message. */
  #attempts = new Map<Attempt, Delivery>();
  readonly #changed = new Condition();
  #tasks = 0;
  #redeliveredInARow = 0;
  #dispatching = false;

  constructor(context: ConsumerContext, mover: Mover, owner: WorkerOwner) {
    this.#context = context;
    this.#mover = mover;
    this.#owner = owner;
    const { orderBy } = context.settings;
    this.#order =
      orderBy &&
      new KeyOrder(context, orderBy, mover, {
        hasSlot: () => this.#attempts.size < owner.slots() && isolationLock.isOpen,
        run: (ordered) => this.run(ordered),
        track: (task) => this.track(task),
      });
  }

  /** Whether a handler runs or a message is being moved. */
  get busy(): boolean {
    return this.#tasks > 0;
  }

  /** Takes a new delivery. `blameless`: it was requeued by a channel loss that no message caused. */
  accept(message: Delivery, blameless: boolean): void {
    const { policy } = this.#context.topology;
    const consumed = { message, history: readHistory(message, policy), policy, suspect: false };
    // A broker's restart marks a classic queue's whole backlog as redelivered. A consumer's crash marks only one
    // prefetch, at the head. So a longer run of redeliveries is no message's fault.
    this.#redeliveredInARow = message.redelivered && !consumed.history.counted ? this.#redeliveredInARow + 1 : 0;
    const afterRestart = this.#redeliveredInARow > this.#context.settings.prefetch;
    const { deliveryLimit } = this.#context.work.definition;
    const decision = this.#order
      ? decideOrderedArrival(policy, consumed.history, blameless || afterRestart, Date.now(), deliveryLimit)
      : decideArrival(policy, consumed.history, blameless || afterRestart, Date.now());
    this.#context.stats.received++;
    if (decision.action === "handle") this.#enqueue(consumed);
    else if (decision.action === "postpone") this.track(this.#mover.postpone(consumed, decision.wait.queue));
    else this.#holdHandlersFor(this.#moveInterrupted(consumed, decision));
  }

  /**
   * Starts handlers on waiting messages while slots are free, or gives the messages back if the consumer is paused. It
   * does so in a microtask, so that the rest of a batch of deliveries is examined first.
   */
  dispatch(): void {
    this.#order?.dispatch();
    if (this.#dispatching || this.#waiting.size === 0) return;
    this.#dispatching = true;
    queueMicrotask(() => {
      this.#dispatching = false;
      const slots = this.#owner.slots();
      for (const consumed of this.#waiting) {
        if (slots > 0 && (this.#attempts.size >= slots || !isolationLock.isOpen)) break;
        this.#waiting.delete(consumed);
        if (consumed.message.held) this.track(slots > 0 ? this.run(consumed) : this.#giveBack(consumed, false));
      }
      if (this.#waiting.size === 0) this.#waiting = new Set();
      this.#changed.notify();
    });
  }

  /** Runs the handler on a message now, and settles it. `ended` is called when the handler is over or stuck. */
  async run(consumed: ConsumedMessage, ended?: () => void): Promise<void> {
    const { message, history } = consumed;
    const span = startProcess(consumed, this.#context.consuming);
    this.#mover.reportCanary(consumed, "started");
    const start = (): Attempt => new Attempt(this.#context.work, message, history);
    const attempt = span ? span.activate(start) : start();
    this.#attempts.set(attempt, message);
    if (consumed instanceof OrderedMessage) consumed.returned = attempt.returned;
    this.#context.stats.running++;
    isolationLock.handlerStarted();

    const result = await attempt.result;
    span?.end(result.kind === "failed" ? result : undefined);
    if (result.kind !== "interrupted") this.#mover.reportCanary(consumed, result.kind);
    const settled = this.#settle(consumed, result, span);
    if (attempt.running) await this.#awaitAborted(attempt);
    else this.#free(attempt);
    isolationLock.handlerEnded();
    ended?.();
    await settled;
  }

  /** Aborts the handlers whose messages have gone back to the queue. */
  interruptLost(reason: LazaretError): void {
    for (const consumed of this.#waiting) if (!consumed.message.held) this.#waiting.delete(consumed);
    for (const [attempt, message] of this.#attempts) if (!message.held) attempt.interrupt(reason);
    this.#order?.interruptLost(reason);
    this.#changed.notify();
  }

  interruptAll(reason: LazaretError): void {
    for (const attempt of this.#attempts.keys()) attempt.interrupt(reason);
    this.#order?.interruptReading(reason);
  }

  /** Counts `task` as work that a close waits for. */
  track(task: Promise<unknown>): void {
    this.#tasks++;
    const done = (): void => {
      if (--this.#tasks > 0) return;
      this.#changed.notify();
      if (this.#order) this.#owner.becameIdle();
    };
    task.then(done, (cause: unknown) => {
      const text = `The consumer of "${this.#context.topology.policy.queue}" failed to settle a message, which stays in its queue.`;
      this.#context.reporter.problem(new LazaretError("BROKER_ERROR", `${text} ${String(cause)}`, { cause }));
      done();
    });
  }

  /** True once every message is settled, or false after `ms`. */
  idle(ms: number): Promise<boolean> {
    return this.#changed.until(() => this.#tasks === 0 && this.#waiting.size === 0, ms);
  }

  #enqueue(consumed: ConsumedMessage): void {
    if (this.#order) this.#order.add(consumed);
    else this.#waiting.add(consumed);
    this.dispatch();
  }

  #holdHandlersFor(moved: Promise<void>): void {
    this.track(moved);
    this.track(isolationLock.holdFor(moved.then(() => this.#owner.sync())));
  }

  async #moveInterrupted(
    consumed: ConsumedMessage,
    decision: ArrivalDecision & { action: "mark" | "isolate" },
  ): Promise<void> {
    if (decision.action === "mark") {
      if (await this.#mover.mark(consumed, decision.interruptions)) return;
      // A full queue takes no copy. Handling it unmarked could crash the process for ever.
      if (consumed.policy.suspectQueue === undefined) return this.#enqueue(consumed);
    }
    await this.#mover.isolate(consumed);
    this.#owner.suspectAdded();
  }

  async #settle(consumed: ConsumedMessage, result: AttemptResult, span: Span | undefined): Promise<void> {
    const { stats } = this.#context;
    if (result.kind === "interrupted") return this.#giveBack(consumed, false);
    if (result.kind === "handled") {
      if (consumed.message.ack()) stats.handled++;
      return this.#context.breaker.succeeded();
    }
    if (result.cause === "timeout") stats.timedOut++;
    const permanent = permanentReason(result, this.#context.settings.isPermanent);
    if (!permanent && this.#context.breaker.failed()) return this.#giveBack(consumed, true);
    // A message that came without a trace starts one, which its retries and replays continue.
    const trace = span && Object.entries(span.headers).filter(([name]) => !consumed.history.headers.has(name));
    const more = trace && Object.fromEntries(trace);
    if (this.#order && consumed instanceof OrderedMessage) return this.#order.fail(consumed, result, permanent, more);
    return this.#mover.fail(consumed, result, permanent, more);
  }

  async #giveBack(consumed: ConsumedMessage, toTail: boolean): Promise<void> {
    // An ordered message keeps its place, until the subscription returns all of them at once.
    if (!consumed.message.held || consumed instanceof OrderedMessage) return;
    await this.#owner.throttled();
    await this.#mover.giveBack(consumed, toTail);
  }

  /** Resolves when an aborted handler returns or is found stuck. Its slot is freed only when it returns. */
  async #awaitAborted(attempt: Attempt): Promise<void> {
    const { stats, reporter } = this.#context;
    if (await within(GRACE_MS, attempt.returned)) return this.#free(attempt);
    stats.stuck++;
    this.#owner.stuckChanged();
    const text =
      `A handler of "${this.#context.topology.policy.queue}" is stuck: it ignores its aborted signal, and keeps its slot ` +
      "until it returns. Pass the signal to what it awaits.";
    reporter.problem(new LazaretError("HANDLER_STUCK", text));
    void attempt.returned.then(() => {
      stats.stuck--;
      this.#free(attempt);
      this.#owner.stuckChanged();
    });
  }

  #free(attempt: Attempt): void {
    this.#attempts.delete(attempt);
    if (this.#attempts.size === 0) this.#attempts = new Map();
    this.#context.stats.running--;
    this.dispatch();
  }
}
