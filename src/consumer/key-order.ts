import { formatDuration } from "../duration.js";
import type { LazaretError } from "../errors.js";
import { HEADER } from "../message/headers.js";
import type { QueueDefinition } from "../topology/definition.js";
import { refuse } from "../topology/validation.js";
import { Condition } from "../waiting.js";
import { Attempt } from "./attempt.js";
import type { ConsumedMessage, FailureRecord } from "./copies.js";
import { decideFailure, type Failed, type ParkReason, permanentReason } from "./decide.js";
import type { Message } from "./handler.js";
import { PermanentError, requestedDelay } from "./handler-errors.js";
import type { History } from "./history.js";
import { isolationLock } from "./isolation-lock.js";
import type { ConsumerContext, Mover } from "./mover.js";
import type { ConsumerSettings } from "./options.js";
import { policyOf, type RetryPolicy } from "./policy.js";

/** A message that stays with the consumer through its retries. */
export class OrderedMessage implements ConsumedMessage {
  readonly message: ConsumedMessage["message"];
  readonly policy: RetryPolicy;
  readonly suspect = false;
  /** With the attempts that have failed here, of which the broker knows nothing. */
  history: History;
  /** The wait before its next attempt. */
  delayMs = 0;
  /** The sum of its waits. */
  waitedMs = 0;
  /** Resolves when its latest handler really returns, which after a timeout is later than the attempt's end. */
  returned: Promise<void> | undefined;

  constructor({ message, history, policy }: ConsumedMessage) {
    this.message = message;
    this.history = history;
    this.policy = policy;
  }
}

/** What `KeyOrder` needs from its worker. */
export interface HandlerRunner {
  /** Whether a handler may start now. Call `dispatch` when this may have become true. */
  hasSlot(): boolean;
  run(ordered: OrderedMessage): Promise<void>;
  track(task: Promise<unknown>): void;
}

/** Runs the messages of each key one at a time, in the order of their arrival, and retries a failure in place. */
export class KeyOrder {
  readonly #context: ConsumerContext;
  readonly #orderBy: (message: Message) => unknown;
  readonly #mover: Mover;
  readonly #runner: HandlerRunner;
  /** For each key in use, resolves when its last message is done with. */
  readonly #lastOfKey = new Map<string, Promise<void>>();
  /** Keys are read one at a time, because a message whose key is not known yet could have any. */
  #keysRead: Promise<void> = Promise.resolve();
  #reading: { attempt: Attempt; ordered: OrderedMessage } | undefined;
  /** Steps that wait only for a slot, oldest first. */
  readonly #ready: (() => void)[] = [];
  readonly #lost = new Condition();

  constructor(context: ConsumerContext, orderBy: (message: Message) => unknown, mover: Mover, runner: HandlerRunner) {
    this.#context = context;
    this.#orderBy = orderBy;
    this.#mover = mover;
    this.#runner = runner;
  }

  add(consumed: ConsumedMessage): void {
    const ordered = new OrderedMessage(consumed);
    this.#keysRead = this.#keysRead.then(() => this.#repeat(ordered, () => this.#readKey(ordered)));
  }

  /** Starts what is ready while slots are free. It does so in a microtask, so that its caller can finish first. */
  dispatch(): void {
    if (this.#ready.length === 0) return;
    queueMicrotask(() => {
      while (this.#ready.length > 0 && this.#runner.hasSlot()) this.#ready.shift()?.();
    });
  }

  /** Stops waiting for the messages that have gone back to the queue. */
  interruptLost(reason: LazaretError): void {
    if (!this.#reading?.ordered.message.held) this.interruptReading(reason);
    this.#lost.notify();
  }

  interruptReading(reason: LazaretError): void {
    this.#reading?.attempt.interrupt(reason);
  }

  /** Sets the wait before the message's next attempt, or parks it. */
  async fail(
    ordered: OrderedMessage,
    failed: Failed,
    permanent: ParkReason | undefined,
    more?: FailureRecord["more"],
  ): Promise<void> {
    const { settings, stats, reporter } = this.#context;
    const { message, history, policy } = ordered;
    const { error } = failed;
    const attempt = history.failedAttempts + 1;
    const decision = decideFailure(policy, { attempt, error, permanentReason: permanent }, Date.now());
    if (decision.action !== "retry") return this.#mover.fail(ordered, failed, permanent, more);
    const delayMs = requestedDelay(error) ?? decision.wait.ms;
    // The broker would take the message back first, and its attempts would start again, for ever.
    if (longestHold(ordered.waitedMs + delayMs, attempt + 1, settings) >= settings.consumerTimeoutMs) {
      return this.#mover.fail(ordered, failed, "exhausted", more);
    }
    const firstFailedAt = history.headers.text(HEADER.firstFailedAt) ?? new Date().toISOString();
    const headers = history.headers.with({ ...more, [HEADER.firstFailedAt]: firstFailedAt });
    ordered.history = { ...history, headers, failedAttempts: attempt };
    ordered.delayMs = delayMs;
    ordered.waitedMs += delayMs;
    stats.retried++;
    const messageId = message.properties.get("messageId");
    reporter.emit("retried", { queue: policy.queue, messageId, attempt, error, delayMs });
  }

  /** Repeats `step` until it gives true, or the message is settled or back in its queue. Never fails. */
  async #repeat(ordered: OrderedMessage, step: () => Promise<unknown>): Promise<void> {
    const isGone = (): boolean => !ordered.message.held;
    while (!isGone()) {
      // After a failure to settle it, which `track` reports, nothing may overtake the message.
      const result = await this.#inSlot(ordered, step).catch(() => this.#lost.until(isGone));
      await ordered.returned;
      if (result === true) return;
      if (ordered.delayMs > 0) await this.#lost.until(isGone, ordered.delayMs);
      ordered.delayMs = 0;
    }
  }

  #inSlot(ordered: OrderedMessage, step: () => Promise<unknown>): Promise<unknown> {
    return new Promise((resolve) => {
      this.#ready.push(() => {
        if (!ordered.message.held) return resolve(undefined);
        const task = step();
        this.#runner.track(task);
        resolve(task);
      });
      this.dispatch();
    });
  }

  /** True once the message is in line behind the others of its key. Decoding is timed and can fail, like a handler. */
  async #readKey(ordered: OrderedMessage): Promise<boolean> {
    const { work, settings, breaker, stats } = this.#context;
    let key = "";
    const handler = (message: Message): void => {
      key = keyOf(message, this.#orderBy);
    };
    const reader = { definition: work.definition, handler, timeoutMs: work.timeoutMs };
    const attempt = new Attempt(reader, ordered.message, ordered.history);
    this.#reading = { attempt, ordered };
    isolationLock.handlerStarted();
    const result = await attempt.result;
    isolationLock.handlerEnded();
    this.#reading = undefined;
    if (result.kind === "handled") this.#lineUp(key, ordered);
    if (result.kind !== "failed") return result.kind === "handled";
    if (result.cause === "timeout") stats.timedOut++;
    this.#mover.reportCanary(ordered, "failed");
    const permanent = permanentReason(result, settings.isPermanent);
    if (permanent || !breaker.failed()) await this.fail(ordered, result, permanent);
    return false;
  }

  #lineUp(key: string, ordered: OrderedMessage): void {
    const last: Promise<void> = Promise.resolve(this.#lastOfKey.get(key)).then(async () => {
      await this.#repeat(ordered, () => this.#runner.run(ordered));
      if (this.#lastOfKey.get(key) === last) this.#lastOfKey.delete(key);
    });
    this.#lastOfKey.set(key, last);
  }
}

/** `orderBy` would fail the same way again, and every key would wait meanwhile. So its failure is permanent. */
function keyOf(message: Message, orderBy: (message: Message) => unknown): string {
  let key: unknown;
  try {
    key = orderBy(message);
  } catch (cause) {
    throw new PermanentError(`orderBy threw, so the message has no key: ${String(cause)}`, { cause });
  }
  if (typeof key === "string" || typeof key === "number" || typeof key === "bigint") return String(key);
  if (key instanceof Promise) key.catch(() => {});
  const what = key instanceof Promise ? "a promise" : key === null ? "null" : typeof key;
  throw new PermanentError(`orderBy must return a string, and returned ${what}.`);
}

function longestHold(waitsMs: number, attempts: number, { timeoutMs }: ConsumerSettings): number {
  return waitsMs + attempts * timeoutMs;
}

/** Refuses a queue whose retries cannot be made in place. */
export function checkOrderable(definition: QueueDefinition, settings: ConsumerSettings): void {
  const { queue, waits, loop } = policyOf(definition);
  const where = `The consumer of "${queue}"`;
  if (loop) {
    refuse(`${where}: orderBy retries in place, so it cannot use retry.waitQueue. Give retry.delays instead.`);
  }
  const waitsMs = waits.reduce((sum, wait) => sum + wait.ms, 0);
  const holdMs = longestHold(waitsMs, waits.length + 1, settings);
  if (holdMs < settings.consumerTimeoutMs) return;
  refuse(
    `${where}: with orderBy a message is held through its retries. Its retry.delays and the timeout of each attempt ` +
      `add up to ${formatDuration(holdMs)}, and the broker takes it back after ` +
      `${formatDuration(settings.consumerTimeoutMs)}. Shorten them, or raise the broker's consumer_timeout and give ` +
      "the new value as consumerTimeout.",
  );
}
