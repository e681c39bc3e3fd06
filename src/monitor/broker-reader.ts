import { parseAddress } from "../amqp/address.js";
import type { QueueCounts } from "../amqp/channel.js";
import type { Connection } from "../amqp/connection.js";
import { openAny, urlsOf } from "../amqp/nodes.js";
import { formatDuration } from "../duration.js";
import { hasCode, LazaretError, messageOf } from "../errors.js";
import type { BrokerAccess } from "../queue/session.js";
import { Model } from "../topology/model/model.js";
import { unlessAborted, within } from "../waiting.js";
import type { NamedQueue } from "./followed-queues.js";
import { type BrokerSnapshot, healthAfter } from "./snapshot.js";

/** One vhost, which `url` names. */
export interface WatchedVhost extends BrokerAccess {
  /** The config's names and patterns. A name is followed also without the management API. */
  queues: readonly NamedQueue[];
}

/** What the broker said in one poll. */
export interface BrokerReading extends Pick<BrokerSnapshot, "vhost" | "broker" | "management" | "model" | "notes"> {
  /** The queues as AMQP counted them. One that could not be asked about is absent. */
  counts: Map<string, QueueCounts | "missing">;
}

const ANSWER_TIMEOUT_MS = 10_000;

const AMQP_ONLY =
  "Without the management API, only the DLQs named in the config are watched, and their counts leave out messages " +
  "that a consumer holds. Requeue storms, queues with no consumer and stuck dead letters cannot be seen.";

/** Asks about one vhost, over AMQP and through the management API. It changes nothing there. */
export class BrokerReader {
  readonly vhost: string;
  readonly access: WatchedVhost;
  readonly #signal: AbortSignal;
  #connection: Connection | undefined;
  /** The latest reading, from which the next one knows since when something has been down. */
  last: BrokerReading | undefined;

  constructor(access: WatchedVhost, signal: AbortSignal) {
    this.vhost = parseAddress(access.url).vhost;
    this.access = access;
    this.#signal = signal;
  }

  /** Never fails: what did not answer is part of the reading. */
  async read(toCount: readonly string[]): Promise<BrokerReading> {
    const { vhost, access } = this;
    const last = this.last;
    const notes: string[] = [];
    const [snapshot, amqp] = await Promise.allSettled([
      access.management && unlessAborted(this.#signal, access.management.snapshot(vhost)).then((s) => new Model(s)),
      unlessAborted(this.#signal, this.#count(toCount, notes)),
    ]);
    const now = Date.now();
    const errorOf = (result: PromiseSettledResult<unknown>): string | undefined =>
      result.status === "rejected" ? messageOf(result.reason) : undefined;
    const current = snapshot.status === "fulfilled" ? snapshot.value : undefined;
    const model = current ?? last?.model;
    const expected = model !== undefined || access.management?.guessed === false;
    // A wrong guess of the management URL raises no alert, so this note is all that explains it.
    if (!expected && snapshot.status === "rejected") notes.push(messageOf(snapshot.reason));
    this.last = {
      vhost,
      broker: healthAfter(last?.broker, errorOf(amqp), now),
      management: expected ? healthAfter(last?.management, errorOf(snapshot), now) : null,
      model,
      counts: amqp.status === "fulfilled" ? amqp.value : new Map(),
      notes: [...(current?.snapshot.notes ?? [AMQP_ONLY]), ...notes],
    };
    return this.last;
  }

  async close(): Promise<void> {
    await this.#connection?.close();
  }

  async #count(queues: readonly string[], notes: string[]): Promise<BrokerReading["counts"]> {
    const { tls } = this.access;
    if (!this.#connection?.isOpen) {
      this.#connection = (await openAny(urlsOf(this.access), { tls, name: "lazaret watcher" })).connection;
    }
    const connection = this.#connection;
    if (this.#signal.aborted) await connection.close();
    const counts: BrokerReading["counts"] = new Map();
    // Opening a channel proves that the broker answers, also where no queue is named.
    let channel = await answerOf(connection, connection.channel());
    for (const name of queues) {
      if (!channel.isOpen) channel = await answerOf(connection, connection.channel());
      try {
        counts.set(name, await answerOf(connection, channel.counts(name)));
      } catch (error) {
        if (!connection.isOpen) throw error;
        // The broker also says "not found" of a queue whose node is down.
        if (hasCode(error, "NOT_FOUND") && /no queue '/.test(error.message)) counts.set(name, "missing");
        else notes.push(`Cannot count "${name}" over AMQP: ${messageOf(error)}`);
      }
    }
    await answerOf(connection, channel.close());
    return counts;
  }
}

/** Gives up on a connection that has gone silent, long before its heartbeats would. */
async function answerOf<T>(connection: Connection, question: Promise<T>): Promise<T> {
  if (await within(ANSWER_TIMEOUT_MS, question)) return question;
  await connection.close();
  throw new LazaretError(
    "UNREACHABLE",
    `The broker at ${connection.address.display} gave no answer in ${formatDuration(ANSWER_TIMEOUT_MS)}. ` +
      "Check the broker and the network.",
  );
}
