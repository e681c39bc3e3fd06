import { parseAddress } from "../amqp/address.js";
import { LAZARET } from "../auth/caller.js";
import type { Handler } from "../consumer/handler.js";
import { type Failure, readFailure } from "../message/failure.js";
import type { WireMessage } from "../message/message.js";
import { operationsOn } from "../operations/operations.js";
import { type BrokerAccess, BrokerSession } from "../queue/session.js";
import { deadLetterQueueOf } from "../topology/names.js";
import { Condition } from "../waiting.js";
import type { DemoControls, DemoEnvironment } from "./environment.js";

/** How long to wait for the orders. After that the story goes on, and the ledger shows what is missing. */
const WAIT_MS = 30_000;

/** Publishes, retries, parks, fixes and replays. The consumer goes on running until the environment's client is closed. */
export async function tellStory(
  { broker, client, exchange, queue }: DemoEnvironment,
  { say, signal }: DemoControls,
): Promise<Ledger> {
  const dlq = deadLetterQueueOf(queue);
  const shop = new Shop();
  const retried = new Set<string | undefined>();
  const changed = new Condition();
  signal.addEventListener("abort", () => changed.notify());
  client.on("retried", ({ messageId }) => retried.add(messageId));
  client.on("parked", () => changed.notify());
  client.on("error", ({ message }) => say(`Warning: ${message}`));

  const consumer = await client.consume(queue, async (message, context) => {
    await shop.handle(message, context);
    changed.notify();
  });
  const untilFinished = async (count: number): Promise<void> => {
    await changed.until(() => signal.aborted || shop.shipped.size + consumer.stats().parked >= count, WAIT_MS);
    signal.throwIfAborted();
  };

  const properties = { contentType: "application/json" };
  const published = await Promise.all(
    sampleOrders().map(async ({ id, json }) => {
      await client.publish({ exchange, routingKey: "order.created", messageId: id, body: json, properties });
      return id;
    }),
  );
  say(`\n1. Published ${published.length} orders. A failure is retried after ${queue.retry.delays.join(" and ")}.`);

  await untilFinished(published.length);
  const recovered = [...shop.shipped.keys()].filter((id) => retried.has(id)).length;
  say(`2. ${shop.shipped.size - recovered} were handled at once.`);
  say(`   ${recovered} met a payment timeout, waited in the broker and succeeded on a retry.`);

  const parked = await look(broker, dlq);
  say(`3. ${parked.length} are parked in ${dlq}, each with its reason:`);
  for (const line of summarize(parked.map(failureOf))) say(`     ${line}`);

  shop.fixBug();
  say("4. The TypeError is a bug: gift cards have no address. The handler is now fixed.");
  const selection = { where: 'failure.errorType == "TypeError"' };
  const { vhost } = parseAddress(broker.url);
  const operations = operationsOn(broker, LAZARET);
  const { replayed, reasons } = await operations.replay({ vhost, queue: dlq, from: "queue", selection }, { signal });
  await untilFinished(published.length + replayed);
  say(`5. Replayed those ${replayed} to ${queue.name}. The malformed ones stay parked.`);
  for (const { count, detail } of reasons) say(`   ${count} not replayed: ${detail}`);

  const parkedIds = (await look(broker, dlq)).map((letter) => String(letter.properties.get("messageId")));
  return ledgerOf(
    { published, handled: [...shop.shipped.keys()], parked: parkedIds },
    { retried: consumer.stats().retried, replayed },
  );
}

/**
 * Reads the whole DLQ. Closing the channel requeues it all, which is safe only as this DLQ has no delivery limit to
 * reach.
 */
function look(broker: BrokerAccess, dlq: string): Promise<WireMessage[]> {
  return BrokerSession.run(broker, "lazaret demo", async ({ reader }) => {
    const channel = await reader.channel();
    const letters: WireMessage[] = [];
    for (let letter = await channel.get(dlq); letter; letter = await channel.get(dlq)) letters.push(letter);
    return letters;
  });
}

function failureOf(letter: WireMessage): Failure {
  return readFailure(letter.properties.headers.toObject());
}

function summarize(failures: readonly Failure[]): string[] {
  return [...new Set(failures.map(({ errorType }) => errorType))].map((type) => {
    const group = failures.filter(({ errorType }) => errorType === type);
    const attempts = group[0]?.attempts ?? 1;
    return `${group.length} ${attempts > 1 ? `after ${attempts} attempts` : "at once"}: ${type}: ${group[0]?.errorMessage}`;
  });
}

export interface Order {
  id: string;
  /** The payment service times out at the first attempt. */
  slowPayment: boolean;
  /** A gift card has none, which the handler's first version forgets. */
  address?: { country: string };
}

const ORDER_COUNT = 100;

/** What the shop publishes: of 100 orders, 10 meet a slow payment, 5 are gift cards and 3 are cut off. */
export function sampleOrders(): { id: string; json: string }[] {
  return Array.from({ length: ORDER_COUNT }, (_, index) => {
    const number = index + 1;
    const id = `order-${number}`;
    const order: Order = {
      id,
      slowPayment: number % 10 === 5,
      ...(number % 20 !== 0 && { address: { country: "NL" } }),
    };
    const json = JSON.stringify(order);
    return { id, json: number % 33 === 0 ? json.slice(0, 20) : json };
  });
}

/** The application in the story: a handler with a bug that can be fixed while it runs. */
export class Shop {
  /** Where each handled order went, by its id. */
  readonly shipped = new Map<string, string>();
  #destinationOf = (order: Order): string => (order as Required<Order>).address.country;

  readonly handle: Handler = ({ body }, { attempt }) => {
    const order = body as Order;
    if (order.slowPayment && attempt === 1) throw new Error("The payment service timed out");
    this.shipped.set(order.id, this.#destinationOf(order));
  };

  fixBug(): void {
    this.#destinationOf = (order) => order.address?.country ?? "e-mail";
  }
}

export interface Ledger {
  /** Orders that the broker confirmed. */
  published: number;
  /** Orders that the handler finished. */
  handled: number;
  /** Messages in the DLQ at the end, read from the broker. */
  parked: number;
  /** Trips through a wait queue. One order can make several. */
  retried: number;
  replayed: number;
  /** Ids that are neither handled nor parked. */
  missing: string[];
  /** Every published order is handled or parked, and none is both. */
  balanced: boolean;
}

/** Compares by id, so that a duplicate cannot hide a loss. */
export function ledgerOf(
  { published, handled, parked }: Record<"published" | "handled" | "parked", readonly string[]>,
  moves: Pick<Ledger, "retried" | "replayed">,
): Ledger {
  const found = new Set([...handled, ...parked]);
  const missing = published.filter((id) => !found.has(id));
  const balanced = missing.length === 0 && published.length === handled.length + parked.length;
  return { published: published.length, handled: handled.length, parked: parked.length, ...moves, missing, balanced };
}
