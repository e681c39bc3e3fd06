import type { Channel, QueueCounts } from "../amqp/channel.js";
import { Connection, type TlsOptions } from "../amqp/connection.js";
import { type Nodes, openAny, urlsOf } from "../amqp/nodes.js";
import { Publisher } from "../amqp/publisher.js";
import type { LazaretError } from "../errors.js";
import type { ManagementClient } from "../management/client.js";
import { conversionWarning } from "../message/conversion.js";
import { type MessageFormats, NO_FORMATS } from "../message/formats.js";
import type { WireMessage } from "../message/message.js";
import { Condition } from "../waiting.js";
import { Inspector, type QueueKnowledge } from "./inspector.js";
import { type CopyStore, removeOldKeptFiles } from "./kept-copies.js";

/** Each exchange that is published to takes a channel, and some brokers allow a connection only 128. */
const MOST_EXCHANGES = 16;

/** How to reach a broker. The CLI's `CommandContext` is one. */
export interface BrokerAccess extends Nodes {
  tls?: TlsOptions;
  /** Without it, or when it does not answer, policies cannot be checked. */
  management?: ManagementClient;
  /** How its messages are read. Default: only in the built-in ways. */
  formats?: MessageFormats;
  /** Where copies are kept of messages that a queue may drop. Default: in files. `false`: nowhere. */
  keep?: CopyStore | false;
  /**
   * For a caller that reads again by itself, and so has to count the reads that break off. It is called before a scan
   * takes its first message, and may refuse by throwing. What it gives is called if the scan ends in order.
   */
  countRead?(knowledge: QueueKnowledge): Promise<() => void>;
  /** Told of each warning as it arises. The report has them too. */
  onWarning?(warning: string): void;
  /** How long to wait for another reader of a queue. Default: 5 minutes. */
  lockWaitMs?: number;
  /** Told in a sentence that it waits for another reader, and with `null` when that wait is over. */
  onLockWait?(notice: string | null): void;
}

/** What the person should know, each said once. */
class Warnings extends Set<string> {
  onNew: BrokerAccess["onWarning"];

  override add(warning: string): this {
    if (!this.has(warning)) this.onNew?.(warning);
    return super.add(warning);
  }
}

/** The connections of one operation. They do not come back after a loss: the operation ends, and can be run again. */
export class BrokerSession {
  /** Reads and declares. It never publishes, so an alarm cannot block its acks. */
  readonly reader: Connection;
  readonly writer: Connection;
  readonly publisher: Publisher;
  readonly broker: BrokerAccess;
  readonly vhost: string;
  readonly formats: MessageFormats;
  readonly inspector: Inspector;
  readonly warnings = new Warnings();
  readonly #changed = new Condition();
  #exchangesInUse = 0;
  #lost: LazaretError | undefined;
  #spare: Channel | undefined;
  #asking: Promise<unknown> = Promise.resolve();

  private constructor(broker: BrokerAccess, reader: Connection, writer: Connection) {
    this.broker = broker;
    this.formats = broker.formats ?? NO_FORMATS;
    this.vhost = reader.address.vhost;
    this.inspector = new Inspector(this, broker.management);
    this.warnings.onNew = broker.onWarning;
    this.reader = reader;
    this.writer = writer;
    this.publisher = new Publisher(async () => writer);
    writer.on("blocked", (reason) => {
      this.warnings.add(`The broker has a memory or disk alarm (${reason}), and takes no messages while that lasts.`);
    });
    for (const connection of [reader, writer]) {
      connection.once("close", (error) => {
        this.#lost ??= error;
      });
    }
  }

  /** Runs `work` on new connections, and closes them. `name` shows in the broker's list of connections. */
  static async run<T>(broker: BrokerAccess, name: string, work: (session: BrokerSession) => Promise<T>): Promise<T> {
    const { tls } = broker;
    await removeOldKeptFiles();
    // Both go to one node, so that the writer finds every binding that the reader has just made.
    const { connection: reader, url } = await openAny(urlsOf(broker), { tls, name: `${name} (reading)` });
    let session: BrokerSession | undefined;
    try {
      session = new BrokerSession(broker, reader, await Connection.open(url, { tls, name: `${name} (publishing)` }));
      return await work(session);
    } finally {
      session?.publisher.close();
      await Promise.all([reader.close(), session?.writer.close()]);
    }
  }

  get isLost(): boolean {
    return this.#lost !== undefined;
  }

  /** Treats the connections as lost, where they are open but get nothing through. */
  abandon(error: LazaretError): void {
    this.#lost ??= error;
  }

  /** Throws UNREACHABLE once either connection is lost. */
  checkConnected(): void {
    if (this.#lost) throw this.#lost;
  }

  /** Call it for each message that is copied. */
  warnIfConverted(message: WireMessage): void {
    const warning = conversionWarning(message);
    if (warning !== undefined) this.warnings.add(warning);
  }

  /** Runs `publish`, which uses one exchange, when fewer than `MOST_EXCHANGES` others do. */
  async publishing<T>(publish: () => Promise<T>): Promise<T> {
    while (this.#exchangesInUse >= MOST_EXCHANGES)
      await this.#changed.until(() => this.#exchangesInUse < MOST_EXCHANGES);
    this.#exchangesInUse++;
    return publish().finally(() => {
      this.#exchangesInUse--;
      this.#changed.notify();
    });
  }

  /** A queue's depth, right now. */
  counts(queue: string): Promise<QueueCounts> {
    return this.onSpareChannel((channel) => channel.counts(queue));
  }

  /** Makes requests one at a time on one channel, which is opened again after the broker has closed it over a refusal. */
  onSpareChannel<T>(request: (channel: Channel) => Promise<T>): Promise<T> {
    const answer = this.#asking.then(async () => {
      if (!this.#spare?.isOpen) this.#spare = await this.reader.channel();
      return request(this.#spare);
    });
    this.#asking = answer.catch(() => {});
    return answer;
  }
}
