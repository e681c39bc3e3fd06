import { BrokerError } from "../amqp/broker-error.js";
import type { QueueCounts } from "../amqp/channel.js";
import { type Declaration, readDeclaration } from "../amqp/declaration.js";
import { hasCode } from "../errors.js";
import type { ManagementClient, QueueInfo } from "../management/client.js";
import { type EffectiveSettings, effectiveSettings } from "../topology/effective.js";
import { waitQueueOf } from "../topology/names.js";
import type { Session } from "./session.js";

/** What could be learned about a queue. */
export interface QueueKnowledge {
  /** `arguments`: a policy may add to `settings`. `nothing`: they are the broker's defaults for a quorum queue. */
  known: "everything" | "arguments" | "nothing";
  settings: EffectiveSettings;
  /** The ready messages as the management API last counted them, which can be ten seconds ago. */
  backlog?: { count: number; bytes: number };
}

/** Finds out how queues are set up, once each: from the management API when it answers, and else over AMQP. */
export class Inspector {
  readonly #session: Session;
  readonly #knowledge = new Map<string, Promise<QueueKnowledge>>();
  readonly #declarations = new Map<string, Promise<Declaration | undefined>>();
  readonly #counts = new Map<string, Promise<QueueCounts | undefined>>();
  #management: ManagementClient | undefined;

  constructor(session: Session, management: ManagementClient | undefined) {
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

  async #inspect(name: string): Promise<QueueKnowledge> {
    const info = await this.#askManagement(name);
    if (info) {
      const { settings, messagesReady: count, messageBytesReady: bytes } = info;
      const backlog = count === undefined || bytes === undefined ? undefined : { count, bytes };
      return { known: "everything", settings, backlog };
    }
    const args = (await this.#declaration(name))?.arguments;
    const type = args ? String(args["x-queue-type"] ?? "classic") : "quorum";
    const { brokerVersion } = this.#session.reader;
    const settings = effectiveSettings({ type, arguments: args ?? {}, policy: {}, brokerVersion });
    return { known: args ? "arguments" : "nothing", settings };
  }

  async #askManagement(name: string): Promise<QueueInfo | undefined> {
    const management = this.#management;
    try {
      return await management?.queue(name);
    } catch (error) {
      if (hasCode(error, "NOT_FOUND")) return undefined;
      if (!hasCode(error, "UNREACHABLE", "ACCESS_REFUSED")) throw error;
      if (!management?.guessed) this.#session.warnings.add(error.message);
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
