import { BrokerError } from "../amqp/broker-error.js";
import type { QueueCounts } from "../amqp/channel.js";
import type { Connection } from "../amqp/connection.js";
import { type Declaration, readDeclaration } from "../amqp/declaration.js";
import { hasCode } from "../errors.js";
import type { ManagementClient } from "../management/client.js";
import { type EffectiveSettings, effectiveSettings, type QueueFacts } from "../topology/effective.js";
import { waitQueueOf } from "../topology/names.js";
import { delaysReturns, notUnderstood, rankingOf } from "../topology/understood.js";
import { pause } from "../waiting.js";

/** What could be learned about a queue. Unless `known` is `everything`, assume that it can drop messages. */
export interface QueueKnowledge {
  /**
   * `arguments`: a policy, or a setting that is not understood, may add to `settings`.
   * `nothing`: they are the broker's defaults for a quorum queue.
   */
  known: "everything" | "arguments" | "nothing";
  settings: EffectiveSettings;
  /** What was read and is not understood, in words. */
  notUnderstood?: string;
  /** It holds returned messages back for a while, and its depth leaves them out. */
  delaysReturns?: boolean;
  /** A later message of a higher rank is delivered first. */
  rankOf?(priority: number | undefined): number;
  singleActiveConsumer?: boolean;
  /** The ready messages as the management API last counted them, which can be ten seconds ago. */
  backlog?: { count: number; bytes: number };
}

/** The parts of a `BrokerSession` that an inspector uses. */
interface Connected {
  readonly reader: Connection;
  readonly warnings: Set<string>;
  counts(queue: string): Promise<QueueCounts>;
}

/** A quorum queue updates the counts that the management API reads every five seconds. */
const STATISTICS_LAG_MS = 6000;
const STATISTICS_POLL_MS = 250;
const UNSUPPORTED = "The broker is LavinMQ. Lazaret supports only RabbitMQ, so its checks of a queue may be wrong.";

/** Finds out how queues are set up, once each: from the management API when it answers, and else over AMQP. */
export class Inspector {
  readonly #session: Connected;
  readonly #knowledge = new Map<string, Promise<QueueKnowledge>>();
  readonly #declarations = new Map<string, Promise<Declaration | undefined>>();
  readonly #counts = new Map<string, Promise<QueueCounts | undefined>>();
  #management: ManagementClient | undefined;

  constructor(session: Connected, management: ManagementClient | undefined) {
    this.#session = session;
    this.#management = management;
  }

  queue(name: string): Promise<QueueKnowledge> {
    const knowledge = this.#knowledge.get(name) ?? this.#inspect(name);
    this.#knowledge.set(name, knowledge);
    return knowledge;
  }

  /** A queue's depth and consumers when first asked. `undefined` where it is missing or closed to this user. */
  counts(name: string): Promise<QueueCounts | undefined> {
    const counts =
      this.#counts.get(name) ??
      this.#session.counts(name).catch((error: unknown) => {
        if (error instanceof BrokerError) return undefined;
        throw error;
      });
    this.#counts.set(name, counts);
    return counts;
  }

  /** The sum of the delays of a queue's own wait queues, or 0 where they cannot be listed. */
  async waitsOf(name: string): Promise<number> {
    const prefix = waitQueueOf(name, "");
    const named = (await this.#management?.queuesNamed(prefix).catch(() => [])) ?? [];
    const waits = await Promise.all(
      named.filter((queue) => queue.startsWith(prefix)).map((queue) => this.queue(queue)),
    );
    return waits.reduce((sum, { settings }) => sum + (settings.messageTtlMs ?? 0), 0);
  }

  /** False where the queue is, or may be, one that the broker deletes when its last consumer leaves. */
  async outlivesConsumers(name: string): Promise<boolean> {
    const { known, settings } = await this.queue(name);
    if (known !== "nothing" && settings.type === "quorum") return true;
    return (await this.#declaration(name))?.autoDelete === false;
  }

  /** How many messages a queue has beside its ready ones, such as those that others hold. `undefined`: not known. */
  async outOfReach(name: string, signal?: AbortSignal): Promise<number | undefined> {
    const { known, settings, delaysReturns } = await this.queue(name);
    const isQuorum = settings.type === "quorum";
    const deadline = performance.now() + STATISTICS_LAG_MS;
    while (!signal?.aborted) {
      const { ready, consumers } = await this.#session.counts(name);
      // A quorum queue counts whoever holds a message as a consumer. A classic queue does not.
      if (isQuorum && known !== "nothing" && consumers === 0 && !delaysReturns) return 0;
      const totals = await this.#askManagement((management) => management.totals(name));
      if (!totals) return undefined;
      const rest = totals.messages - totals.ready;
      if (!isQuorum) return rest;
      // An old count can show messages that have been acked since, so only one that lasts is believed.
      const isLate = performance.now() > deadline;
      if (totals.ready === ready && (rest === 0 || isLate)) return rest;
      if (isLate) break;
      await pause(STATISTICS_POLL_MS, signal);
    }
    return undefined;
  }

  async #inspect(name: string): Promise<QueueKnowledge> {
    const { brokerVersion, brokerProduct } = this.#session.reader;
    if (brokerProduct === "LavinMQ") this.#session.warnings.add(UNSUPPORTED);
    const info = await this.#askManagement((management) => management.queue(name));
    if (info) {
      const { messagesReady: count, messageBytesReady: bytes } = info;
      const facts = { type: info.settings.type, arguments: info.arguments, policy: info.policy, brokerVersion };
      const backlog = count === undefined || bytes === undefined ? undefined : { count, bytes };
      return { ...knowledgeOf(facts, "everything"), backlog };
    }
    const args = (await this.#declaration(name))?.arguments;
    const type = args ? String(args["x-queue-type"] ?? "classic") : "quorum";
    return knowledgeOf({ type, arguments: args ?? {}, policy: {}, brokerVersion }, args ? "arguments" : "nothing");
  }

  async #askManagement<T>(ask: (management: ManagementClient) => Promise<T>): Promise<T | undefined> {
    const management = this.#management;
    try {
      return management && (await ask(management));
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return undefined;
      if (!hasCode(error, "UNREACHABLE", "ACCESS_REFUSED")) throw error;
      this.#session.warnings.add(error.message);
      this.#management = undefined;
      return undefined;
    }
  }

  #declaration(name: string): Promise<Declaration | undefined> {
    const declaration = this.#declarations.get(name) ?? readDeclaration(this.#session.reader, name);
    this.#declarations.set(name, declaration);
    return declaration;
  }
}

function knowledgeOf(facts: QueueFacts, read: QueueKnowledge["known"]): QueueKnowledge {
  const strange = read === "everything" ? notUnderstood(facts) : undefined;
  return {
    known: strange === undefined ? read : "arguments",
    settings: effectiveSettings(facts),
    notUnderstood: strange,
    delaysReturns: delaysReturns(facts),
    rankOf: read === "nothing" ? (priority) => priority ?? 0 : rankingOf(facts),
    singleActiveConsumer: facts.arguments["x-single-active-consumer"] === true,
  };
}
