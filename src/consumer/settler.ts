import { setMaxListeners } from "node:events";
import { hostname } from "node:os";
import type { Delivery } from "../amqp/delivery.js";
import { move } from "../amqp/move.js";
import type { Publisher } from "../amqp/publisher.js";
import type { ReconnectingConnection } from "../amqp/reconnecting-connection.js";
import { LazaretError, messageOf, PublishError } from "../errors.js";
import { type CanaryNews, canaryReport } from "../message/canary.js";
import type { Copy } from "../message/copy.js";
import { HEADER } from "../message/headers.js";
import { directTo, type Route, replayExchangeOf } from "../message/message.js";
import { backoff, pause } from "../waiting.js";
import {
  type FailureNote,
  ownTailCopy,
  parkedCopy,
  retryCopy,
  type Subject,
  suspectCopy,
  waitingCopy,
} from "./copies.js";
import { decideFailure, decideGiveBack, type Failed, type ParkReason, waitFor } from "./decide.js";
import { describeError } from "./describe-error.js";
import type { ConsumerEvents, ConsumerStats } from "./events.js";
import type { Reporter } from "./reporter.js";
import type { Setup } from "./setup.js";

/** A delivery, from the queue itself or from its suspect queue. */
export interface Settlement extends Subject {
  readonly message: Delivery;
  readonly suspect: boolean;
}

/** What the parts of one consumer share. */
export interface SettlerContext {
  /** The connection that consumes. */
  readonly link: ReconnectingConnection;
  /** On the other connection. */
  readonly publisher: Publisher;
  readonly setup: Setup;
  readonly reporter: Reporter<ConsumerEvents>;
  readonly stats: ConsumerStats;
}

class ProcessCrash extends Error {
  override name = "ProcessCrash";
  override stack = undefined;
}

const MAX_RETRY_DELAY_MS = 5000;

/** Carries out the decisions about a consumer's messages. Where the next place will not take one, it keeps it. */
export class Settler {
  /** Why messages are held, while some are. */
  problem: LazaretError | undefined;
  readonly #around: SettlerContext;
  readonly #host = hostname();
  readonly #stopped = new AbortController();

  constructor(around: SettlerContext) {
    this.#around = around;
    // Every held message waits on it, and Node warns of a leak from the eleventh.
    setMaxListeners(0, this.#stopped.signal);
  }

  /** Stops trying to move what is held, so that a close can end. */
  stop(): void {
    this.#stopped.abort();
  }

  /** Tells the replay that waits on this message, if it is a canary. The replay may be gone, so nothing waits for this. */
  tell({ history }: Settlement, news: CanaryNews): void {
    const report = canaryReport(history.headers, news);
    if (report) this.#around.publisher.publish({ ...report, form: () => report }).catch(() => {});
  }

  /** Retries or parks a message whose attempt has failed. */
  async fail(
    job: Settlement,
    failed: Failed,
    hopeless: ParkReason | undefined,
    more?: FailureNote["more"],
  ): Promise<void> {
    const { reporter, stats } = this.#around;
    const { message, policy } = job;
    const { error } = failed;
    const attempt = job.history.failedAttempts + 1;
    const at = new Date();
    const decision = decideFailure(policy, { attempt, error, hopeless }, at.getTime());
    const reason = decision.action === "park" ? decision.reason : failed.cause;
    const note = { attempt, reason, error: describeError(error), at, host: this.#host, more };
    const event = { queue: policy.queue, messageId: message.properties.get("messageId"), attempt, error };

    if (decision.action === "park") {
      const { deadLetterQueue } = policy;
      const parked = deadLetterQueue ? await this.#move(job, parkedCopy(job, note, deadLetterQueue)) : message.reject();
      if (!parked) return;
      stats.parked++;
      this.tell(job, "parked");
      const what = `message ${event.messageId ?? "without an id"} of "${policy.queue}"`;
      reporter.log("info", `Parked ${what} (${reason}): ${note.error.type}: ${note.error.message}`);
      return reporter.emit("parked", { ...event, reason: decision.reason });
    }
    const waiting =
      decision.action === "retry"
        ? await this.#move(job, retryCopy(job, note, decision.wait.queue, decision.dueAt))
        : await this.#intoLoop(job, note, decision.waitQueue);
    if (!waiting) return;
    stats.retried++;
    reporter.emit("retried", { ...event, delayMs: decision.action === "retry" ? decision.wait.ms : undefined });
  }

  /** Parks a suspect that has killed the process `crashes` times. */
  async parkCrash(job: Settlement, crashes: number): Promise<void> {
    const failed = { kind: "failed", cause: "crash", error: crashError() } as const;
    await this.fail(job, failed, "crash", { [HEADER.crashes]: String(crashes) });
  }

  /** Sends a message that is not due yet round a wait queue again. */
  async postpone(job: Settlement, waitQueue: string): Promise<void> {
    await this.#move(job, waitingCopy(job, waitQueue));
  }

  /** Copies a message to the suspect queue, also from the suspect queue itself. */
  async isolate(job: Settlement, crashes = 0): Promise<void> {
    const { suspectQueue } = job.policy;
    if (suspectQueue === undefined) return;
    const error = describeError(crashError());
    const more = { [HEADER.crashes]: String(crashes) };
    const note = {
      attempt: job.history.failedAttempts,
      reason: "crash",
      error,
      at: new Date(),
      host: this.#host,
      more,
    };
    if ((await this.#move(job, suspectCopy(job, note, suspectQueue))) && !job.suspect) this.#around.stats.isolated++;
  }

  /** Copies a message to its queue's tail with a record of its interruptions. False where that cannot be done. */
  async mark(job: Settlement, interruptions: number): Promise<boolean> {
    try {
      await move(this.#around.publisher, job.message, ownTailCopy(job, await this.#tailRoute(job), interruptions));
      return true;
    } catch {
      return false;
    }
  }

  /** Gives back a message that did not fail, so that it uses no attempt. `toTail` lets another go first. */
  async giveBack(job: Settlement, toTail = false): Promise<void> {
    const { message, history, policy } = job;
    if (!message.held) return;
    this.#around.stats.givenBack++;
    if (job.suspect) return this.isolate(job, history.crashes);
    if (!toTail && decideGiveBack(policy, history) === "requeue") return void message.requeue();
    if (await this.mark(job, history.marks)) return;
    // A full queue refuses the copy. From a wait queue the broker tries until there is room.
    const wait = waitFor(policy, 0);
    if (wait) await this.postpone(job, wait.queue);
    else if (policy.suspectQueue) await this.isolate(job);
    else message.requeue();
  }

  /** Somebody else's queue may dead-letter on the message's own key, which the default exchange would replace. */
  async #tailRoute({ message, policy }: Settlement): Promise<Route> {
    const { queue } = policy;
    if (policy.declared || message.routingKey === queue) return directTo(queue);
    const exchange = replayExchangeOf(queue);
    const connection = await this.#around.link.ready();
    await connection.withChannel(async (channel) => {
      await channel.declareExchange(exchange, "fanout", { autoDelete: true });
      await channel.bind(queue, exchange, "");
    });
    return { exchange, routingKey: message.routingKey };
  }

  /** A reject is not confirmed, so the least we can do is see that the wait queue is there. */
  #intoLoop(job: Settlement, note: FailureNote, waitQueue: string): Promise<boolean> {
    // A suspect's own dead letters go to the DLQ, so it rejoins the loop at the work queue.
    if (job.suspect) return this.#move(job, retryCopy(job, note, job.policy.queue, undefined));
    return this.#persist(job, async () => {
      const connection = await this.#around.link.ready();
      await connection.withChannel((channel) => channel.checkQueue(waitQueue));
      job.message.reject();
    });
  }

  #move(job: Settlement, copy: Copy): Promise<boolean> {
    return this.#persist(job, () => move(this.#around.publisher, job.message, copy));
  }

  /** Tries `step` until it succeeds. False if the message went back to its queue first. */
  async #persist({ message, policy }: Settlement, step: () => Promise<unknown>): Promise<boolean> {
    const { link, setup, stats, reporter } = this.#around;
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
          if (link.current && error instanceof PublishError && error.outcome === "unroutable") {
            await setup.repair(link.current).catch((refusal: LazaretError) => reporter.problem(refusal));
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
