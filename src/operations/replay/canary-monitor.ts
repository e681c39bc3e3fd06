import { randomUUID } from "node:crypto";
import { BrokerError } from "../../amqp/broker-error.js";
import type { Channel } from "../../amqp/channel.js";
import { CANARY_QUEUE_PREFIX, type CanaryNews } from "../../message/canary.js";
import { Examined } from "../../message/examined.js";
import { HEADER } from "../../message/headers.js";
import type { WireMessage } from "../../message/message.js";
import type { BrokerSession } from "../../queue/session.js";
import { pause } from "../../waiting.js";
import { carries, SearchTimer, type SecondDeaths } from "./second-deaths.js";
import { CanaryEvidence, type Judgement } from "./verdict.js";

/** A canary that has been sent. */
export interface SentCanary {
  /** Its `lazaret-canary-id`. */
  id: string;
  messageId: string | null;
  /** Where it was sent, if that is one known queue. */
  queue: string | null;
  waitMs: number;
}

interface MonitorControls {
  signal?: AbortSignal;
  /** Called often, with how many canaries still wait for their verdict and for how long at most. */
  onWait?(waiting: number, remainingMs: number): void;
  /** Called often for each canary: with its verdict once that is certain, and until then with the time left. */
  onStatus?(id: string, status: Judgement | { remainingMs: number }): void;
}

/** For a wait that can be resumed: consumers' reports wait in the broker until `conclude`. */
interface Resumable {
  /** The same at every opening. */
  id: string;
  /** No canary was sent before this. */
  since: Date;
}

const POLL_MS = 100;
const MAX_REPORTS_HELD = 65_535;
/** When the broker removes the reports of a replay that nobody resumed. */
const ABANDONED_MS = 7 * 86_400_000;

/** Finds out what becomes of canaries: from their consumers' reports, their queues' depth, and the dead letters. */
export class CanaryMonitor {
  /** For each canary's `lazaret-canary-reply`. `undefined` where this user may not declare it. */
  readonly replyQueue: string | undefined;
  readonly #session: BrokerSession;
  readonly #channel: Channel;
  readonly #news: { id: string | undefined; news: CanaryNews; at: number }[] = [];
  readonly #startedAt: Date;

  private constructor(session: BrokerSession, channel: Channel, replyQueue: string | undefined, resumable?: Resumable) {
    this.#startedAt = resumable?.since ?? new Date();
    this.#session = session;
    this.#channel = channel;
    this.replyQueue = replyQueue;
    channel.on("delivery", (report) => {
      const { correlationId: id, type } = report.properties.values();
      this.#news.push({ id, news: type as CanaryNews, at: performance.now() });
      if (!resumable) report.ack();
    });
  }

  /** Open it before any canary is sent. */
  static async open(session: BrokerSession, resumable?: Resumable): Promise<CanaryMonitor> {
    const channel = await session.reader.channel();
    const queue = CANARY_QUEUE_PREFIX + (resumable?.id ?? randomUUID());
    try {
      await channel.declareQueue(
        queue,
        { "x-queue-type": "classic", ...(resumable && { "x-expires": ABANDONED_MS }) },
        resumable ? {} : { durable: false, exclusive: true, autoDelete: true },
      );
      const monitor = new CanaryMonitor(session, channel, queue, resumable);
      await channel.consume(queue, MAX_REPORTS_HELD);
      return monitor;
    } catch (error) {
      if (!(error instanceof BrokerError)) throw error;
      session.warnings.add(
        `No consumer can report a canary's success without configure and read permission on "${CANARY_QUEUE_PREFIX}*".`,
      );
      return new CanaryMonitor(session, channel, undefined, resumable);
    }
  }

  /** Waits for a verdict on each canary, in their order. After an abort, those that are not certain have none. */
  async judge(
    canaries: readonly SentCanary[],
    deaths: SecondDeaths,
    controls: MonitorControls,
  ): Promise<(Judgement | undefined)[]> {
    const { signal, onWait, onStatus } = controls;
    const cases = canaries.map((canary) => ({
      ...canary,
      evidence: new CanaryEvidence(canary.waitMs, performance.now()),
    }));
    const open = (): typeof cases => cases.filter(({ evidence }) => !evidence.isCertain);
    const search = (): Promise<void> =>
      deaths.search((message) =>
        open()
          .find((canary) => this.#isDeathOf(canary, message))
          ?.evidence.died(),
      );
    const searches = new SearchTimer();
    let searchedAt: number | string | undefined;

    while (!signal?.aborted) {
      for (const queue of new Set(open().map((canary) => canary.queue))) {
        const counts = queue === null ? undefined : await this.#session.counts(queue).catch(unconsumable);
        for (const canary of cases) if (canary.queue === queue) canary.evidence.observe(counts, performance.now());
      }
      for (const { id, news, at } of this.#news.splice(0)) cases.find((c) => c.id === id)?.evidence.hear(news, at);
      const remainingMs = Math.max(...open().map(({ evidence }) => evidence.deadline)) - performance.now();
      if (open().length === 0) break;
      for (const { id, evidence } of cases) {
        const left = Math.max(0, evidence.deadline - performance.now());
        onStatus?.(id, evidence.isCertain ? evidence.judge() : { remainingMs: left });
      }
      onWait?.(open().length, Math.max(0, remainingMs));
      if (remainingMs <= 0) {
        // The depth can hide an arrival, where somebody else removes a message.
        await search();
        break;
      }
      const stamp = await (deaths.stamp?.() ?? deaths.depth());
      if (stamp !== searchedAt && searches.isDue) {
        await searches.time(search());
        searchedAt = stamp;
      }
      await pause(POLL_MS, signal);
    }
    return cases.map(({ evidence }) => (signal?.aborted && !evidence.isCertain ? undefined : evidence.judge()));
  }

  /** Removes the consumers' reports. Where the wait can be resumed, call it once its verdicts are stored. */
  async conclude(): Promise<void> {
    if (this.replyQueue !== undefined) await this.#channel.deleteQueue(this.replyQueue);
  }

  close(): Promise<void> {
    return this.#channel.close();
  }

  /** A framework that drops our headers as it retries usually keeps the message's id. */
  #isDeathOf({ id, messageId }: SentCanary, message: WireMessage): boolean {
    if (carries(message, id)) return true;
    const { properties } = message;
    if (messageId === null || properties.get("messageId") !== messageId) return false;
    const failedAt = Date.parse(new Examined(message, null, this.#session.formats).time ?? "");
    return !properties.headers.has(HEADER.replayId) && failedAt >= this.#startedAt.getTime();
  }
}

function unconsumable(error: unknown): { ready: number; consumers: number } {
  if (error instanceof BrokerError) return { ready: Number.POSITIVE_INFINITY, consumers: 0 };
  throw error;
}
