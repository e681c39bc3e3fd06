import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import { move } from "../amqp/move.js";
import type { Publisher } from "../amqp/publisher.js";
import type { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import { LazaretError, messageOf, PublishError } from "../errors.js";
import { type CanaryNews, canaryReport } from "../message/canary.js";
import type { Copy } from "../message/copy.js";
import { HEADER } from "../message/headers.js";
import { directTo, type Route, replayExchangeOf } from "../message/message.js";
import { backoff, pause } from "../waiting.js";
import type { HandlerSettings } from "./attempt.js";
import type { CircuitBreaker } from "./circuit-breaker.js";
import { type ConsumedMessage, type FailureRecord, ownTailCopy, parkedCopy, retryCopy, waitingCopy } from "./copies.js";
import { decideFailure, decideGiveBack, type Failed, type ParkReason, waitFor } from "./decide.js";
import type { ConsumerEvents, ConsumerStats } from "./events.js";
import { describeError } from "./handler-errors.js";
import type { ConsumerSettings } from "./options.js";
import type { Reporter } from "./reporter.js";
import type { ConsumerTopology } from "./topology.js";

/** What the parts of one consumer share. */
export interface ConsumerContext {
  /** The connection that consumes. */
  readonly consuming: ReconnectingConnection;
  /** On the other connection. */
  readonly publisher: Publisher;
  readonly topology: ConsumerTopology;
  readonly work: HandlerSettings;
  readonly settings: ConsumerSettings;
  readonly breaker: CircuitBreaker;
  readonly reporter: Reporter<ConsumerEvents>;
  readonly stats: ConsumerStats;
}

class ProcessCrash extends Error {
  override name = "ProcessCrash";
  override stack = undefined;
}

const MAX_RETRY_DELAY_MS = 5000;

/**
 * Retries, parks, isolates and gives back a consumer's messages. While the next queue refuses one, it holds the message
 * and keeps trying.
 */
export class Mover {
  /** Why messages are held, while some are. */
  problem: LazaretError | undefined;
  readonly #context: ConsumerContext;
  readonly #host = hostname();
  readonly #stopped = new AbortController();

  constructor(context: ConsumerContext) {
    this.#context = context;
    // Every held message waits on it, and Node warns of a leak from the eleventh.
    setMaxListeners(0, this.#stopped.signal);
  }

  /** Stops trying to move what is held, so that a close can end. */
  stop(): void {
    this.#stopped.abort();
  }

  /** If the message is a canary, reports to the replay that sent it. The replay may be gone, so nothing awaits this. */
  reportCanary({ history }: ConsumedMessage, status: CanaryNews): void {
    const report = canaryReport(history.headers, status);
    if (report) this.#context.publisher.publish({ ...report, form: () => report }).catch(() => {});
  }

  /** Retries or parks a message whose attempt has failed. */
  async fail(
    consumed: ConsumedMessage,
    failed: Failed,
    permanentReason: ParkReason | undefined,
    more?: FailureRecord["more"],
  ): Promise<void> {
    const { reporter, stats } = this.#context;
    const { message, policy } = consumed;
    const { error } = failed;
    const attempt = consumed.history.failedAttempts + 1;
    const at = new Date();
    const decision = decideFailure(policy, { attempt, error, permanentReason }, at.getTime());
    const reason = decision.action === "park" ? decision.reason : failed.cause;
    const record = { attempt, reason, error: describeError(error), at, host: this.#host, more };
    const event = { queue: policy.queue, messageId: message.properties.get("messageId"), attempt, error };

    if (decision.action === "park") {
      const { deadLetterQueue } = policy;
      const parked = deadLetterQueue
        ? await this.#move(consumed, parkedCopy(consumed, record, deadLetterQueue))
        : message.reject();
      if (!parked) return;
      stats.parked++;
      this.reportCanary(consumed, "parked");
      const what = `message ${event.messageId ?? "without an id"} of "${policy.queue}"`;
      reporter.log("info", `Parked ${what} (${reason}): ${record.error.type}: ${record.error.message}`);
      return reporter.emit("parked", { ...event, reason: decision.reason });
    }
    const waiting =
      decision.action === "retry"
        ? await this.#move(consumed, retryCopy(consumed, record, decision.wait.queue, decision.dueAt))
        : await this.#intoLoop(consumed, record, decision.waitQueue);
    if (!waiting) return;
    stats.retried++;
    reporter.emit("retried", { ...event, delayMs: decision.action === "retry" ? decision.wait.ms : undefined });
  }

  /** Parks a suspect that has killed the process `crashes` times. */
  async parkCrash(consumed: ConsumedMessage, crashes: number): Promise<void> {
    const failed = { kind: "failed", cause: "crash", error: crashError() } as const;
    await this.fail(consumed, failed, "crash", { [HEADER.crashes]: String(crashes) });
  }

  /** Sends a message that is not due yet round a wait queue again. */
  async postpone(consumed: ConsumedMessage, waitQueue: string): Promise<void> {
    await this.#move(consumed, waitingCopy(consumed, waitQueue));
  }

  /** Copies a message to the suspect queue, also from the suspect queue itself. */
  async isolate(consumed: ConsumedMessage, crashes = 0): Promise<void> {
    const { suspectQueue } = consumed.policy;
    if (suspectQueue === undefined) return;
    const error = describeError(crashError());
    const more = { [HEADER.crashes]: String(crashes) };
    const attempt = consumed.history.failedAttempts;
    const record = { attempt, reason: "crash", error, at: new Date(), host: this.#host, more };
    // The copy records the crash already, since the broker may be the one to park it.
    const moved = await this.#move(consumed, retryCopy(consumed, record, suspectQueue));
    if (moved && !consumed.suspect) this.#context.stats.isolated++;
  }

  /** Copies a message to its queue's tail with a record of its interruptions. False where that cannot be done. */
  async mark(consumed: ConsumedMessage, interruptions: number): Promise<boolean> {
    try {
      await move(
        this.#context.publisher,
        consumed.message,
        ownTailCopy(consumed, await this.#tailRoute(consumed), interruptions),
      );
      return true;
    } catch {
      return false;
    }
  }

  /** Gives back a message that did not fail, so that it uses no attempt. `toTail` lets another go first. */
  async giveBack(consumed: ConsumedMessage, toTail = false): Promise<void> {
    const { message, history, policy } = consumed;
    if (!message.held) return;
    this.#context.stats.givenBack++;
    if (consumed.suspect) return this.isolate(consumed, history.crashes);
    if (!toTail && decideGiveBack(policy, history) === "requeue") return void message.requeue();
    if (await this.mark(consumed, history.recordedInterruptions)) return;
    // A full queue refuses the copy. From a wait queue the broker tries until there is room.
    const wait = waitFor(policy, 0);
    if (wait) await this.postpone(consumed, wait.queue);
    else if (policy.suspectQueue) await this.isolate(consumed);
    else message.requeue();
  }

  /** A queue that we did not declare may dead-letter on the message's key, which the default exchange would replace. */
  async #tailRoute({ message, policy }: ConsumedMessage): Promise<Route> {
    const { queue } = policy;
    if (policy.declared || message.routingKey === queue) return directTo(queue);
    const exchange = replayExchangeOf(queue);
    const connection = await this.#context.consuming.ready();
    await connection.withChannel(async (channel) => {
      await channel.declareExchange(exchange, "fanout", { autoDelete: true });
      await channel.bind(queue, exchange, "");
    });
    return { exchange, routingKey: message.routingKey };
  }

  /** A reject is not confirmed, so the least we can do is see that the wait queue is there. */
  #intoLoop(consumed: ConsumedMessage, record: FailureRecord, waitQueue: string): Promise<boolean> {
    // A suspect's own dead letters go to the DLQ, so it rejoins the loop at the work queue.
    if (consumed.suspect) return this.#move(consumed, retryCopy(consumed, record, consumed.policy.queue));
    return this.#untilDone(consumed, async () => {
      const connection = await this.#context.consuming.ready();
      await connection.withChannel((channel) => channel.checkQueue(waitQueue));
      consumed.message.reject();
    });
  }

  #move(consumed: ConsumedMessage, copy: Copy): Promise<boolean> {
    return this.#untilDone(consumed, () => move(this.#context.publisher, consumed.message, copy));
  }

  /** Tries `step` until it succeeds. False if the message went back to its queue first. */
  async #untilDone({ message, policy }: ConsumedMessage, step: () => Promise<unknown>): Promise<boolean> {
    const { consuming, topology, stats, reporter } = this.#context;
    const { signal } = this.#stopped;
    let failures = 0;
    try {
      while (message.held && !(failures > 0 && signal.aborted)) {
        try {
          await step();
          return true;
        } catch (error) {
          if (failures++ === 0) stats.held++;
          if (!message.held) break;
          const held = `Holding failed messages of "${policy.queue}" until their next queue takes them.`;
          this.problem = new LazaretError("PUBLISH_FAILED", `${held} ${messageOf(error)}`, { cause: error });
          reporter.problem(this.problem);
          if (consuming.current && error instanceof PublishError && error.outcome === "unroutable") {
            await topology.repair(consuming.current).catch((refusal: LazaretError) => reporter.problem(refusal));
          }
          await pause(backoff(failures - 1, MAX_RETRY_DELAY_MS), signal);
        }
      }
      return false;
    } finally {
      if (failures > 0 && --stats.held === 0) this.problem = undefined;
    }
  }
}

function crashError(): Error {
  return new ProcessCrash(
    "The process crashed, hung or was killed each time it handled this message, also with nothing else running. " +
      "Look for an out-of-memory kill, a native crash, process.exit or a blocked event loop.",
  );
}
