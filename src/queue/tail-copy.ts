import { randomUUID } from "node:crypto";
import type { Delivery } from "../amqp/delivery.js";
import { move } from "../amqp/move.js";
import { Publisher } from "../amqp/publisher.js";
import { QueueRoute } from "../amqp/route.js";
import { hasCode, type PublishError } from "../errors.js";
import { type Copy, tailCopy } from "../message/copy.js";
import { HEADER } from "../message/headers.js";
import { arrivalKeyOf, directTo } from "../message/message.js";
import { Properties } from "../message/properties.js";
import { HOW_TO_MAKE_ROOM } from "./delivery-count.js";
import { failureOf, isNack } from "./publish-failure.js";
import type { BrokerSession } from "./session.js";

const TRIES = 3;
/** How long an alarm may block a copy. Its confirm's own deadline would hold messages for half a minute. */
const ALARM_PATIENCE_MS = 2000;

/**
 * Gives messages back by copying them to the end of their own queue, which resets their delivery count.
 * A length limit counts only ready messages, so a copy takes the room of its held original and evicts nothing.
 */
export class TailCopier {
  readonly #session: BrokerSession;
  readonly #scanId: string;
  readonly #route: QueueRoute;
  #publisher: Publisher | undefined;
  #opening: Promise<void> | undefined;

  constructor(session: BrokerSession, queue: string, scanId: string) {
    this.#session = session;
    this.#scanId = scanId;
    this.#route = new QueueRoute((requests) => session.onSpareChannel(requests), queue);
  }

  /** Why no copy can be made, or `undefined` if one can. It touches no message. */
  async obstacle(): Promise<string | undefined> {
    const nowhere = directTo(`lazaret.nowhere.${randomUUID()}`);
    const probe = { ...nowhere, properties: Properties.empty, body: Buffer.alloc(0) };
    const error = await this.#publishing((publisher) =>
      failureOf(publisher.publish({ ...nowhere, form: () => probe })),
    );
    this.#session.checkConnected();
    // Under an alarm the broker can still answer a connection's first message, and block the connection only then.
    if (!error || (error.outcome === "unroutable" && this.#session.writer.blocked === undefined)) return undefined;
    if (!hasCode(error.cause, "ACCESS_REFUSED")) return this.explain(error);
    await this.#open();
    return this.#route.keepsKey ? undefined : this.explain(error);
  }

  /** Why a copy failed, as the end of a sentence, and what to do about it. */
  explain(error: PublishError): string {
    const { blocked } = this.#session.writer;
    if (blocked !== undefined)
      return `the broker has an alarm (${blocked}) and takes no messages. Wait until that is over.`;
    if (isNack(error)) return `the queue is full and refuses messages. ${HOW_TO_MAKE_ROOM}`;
    if (hasCode(error.cause, "ACCESS_REFUSED"))
      return 'this user may not publish. Give it write permission on "amq.default".';
    return `the broker did not take it. ${error.message}`;
  }

  /** Gives the messages that could not be copied, each with the reason. They are still held. */
  async copy(deliveries: readonly Delivery[], purpose: Copy["purpose"] = "tail"): Promise<Map<Delivery, PublishError>> {
    if (deliveries.length === 0) return new Map();
    await this.#open();
    let failed = await this.#send(deliveries, purpose);
    for (let tries = 1; tries < TRIES && failed.size > 0; tries++) {
      const errors = [...failed.values()];
      if (errors.some(({ outcome }) => outcome === "unknown") || this.#session.writer.blocked !== undefined) break;
      if (errors.some(({ cause }) => hasCode(cause, "ACCESS_REFUSED"))) this.#route.useDefaultExchange();
      else if (errors.some(({ outcome }) => outcome === "unroutable")) await this.#route.open();
      // A quorum queue that was once full refuses that channel until it is a fifth empty, but lets a new one in.
      this.close();
      failed = await this.#send([...failed.keys()], purpose);
    }
    return failed;
  }

  /** Fails the copies that are under way, and closes their channel. A later copy opens another. */
  close(): void {
    this.#publisher?.close();
    this.#publisher = undefined;
  }

  async #publishing<T>(work: (publisher: Publisher) => Promise<T>): Promise<T> {
    const { writer } = this.#session;
    this.#publisher ??= new Publisher(async () => writer);
    const alarmCheck = setInterval(() => writer.blocked !== undefined && this.close(), ALARM_PATIENCE_MS);
    return work(this.#publisher).finally(() => clearInterval(alarmCheck));
  }

  #open(): Promise<void> {
    this.#opening ??= this.#route.open();
    return this.#opening;
  }

  async #send(deliveries: readonly Delivery[], purpose: Copy["purpose"]): Promise<Map<Delivery, PublishError>> {
    const outcomes = await this.#publishing((publisher) =>
      Promise.all(
        deliveries.map(async (delivery) => {
          this.#session.warnIfConverted(delivery);
          const key = arrivalKeyOf(delivery);
          const route = this.#route.to(key);
          const marks = {
            [HEADER.scanId]: this.#scanId,
            [HEADER.arrivalKey]: route.routingKey === key ? undefined : key,
          };
          const error = await failureOf(move(publisher, delivery, { ...tailCopy(delivery, route, marks), purpose }));
          return error ? [[delivery, error] as const] : [];
        }),
      ),
    );
    return new Map(outcomes.flat());
  }
}
