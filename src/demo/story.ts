import { type Failure, readFailure } from "../message/failure.js";
import type { WireMessage } from "../message/message.js";
import { replay } from "../operations/replay/engine.js";
import { type BrokerAccess, BrokerSession } from "../queue/session.js";
import { deadLetterQueueOf } from "../topology/names.js";
import { Condition } from "../waiting.js";
import { drawLedger, type Ledger } from "./ledger.js";
import { Shop, sampleOrders } from "./shop.js";
import type { Narration, Stage } from "./stage.js";

/** After this long the story goes on, and the ledger shows what is missing. */
const PATIENCE_MS = 30_000;

/** Publishes, retries, parks, fixes and replays. The consumer goes on running until the stage's client is closed. */
export async function tellStory(
  { broker, client, exchange, queue }: Stage,
  { say, signal }: Narration,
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
    await changed.until(() => signal.aborted || shop.shipped.size + consumer.stats().parked >= count, PATIENCE_MS);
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
  const where = (letter: WireMessage): boolean => failureOf(letter).errorType === "TypeError";
  const { replayed, reasons } = await replay(broker, { queue: dlq, where }, { signal });
  await untilFinished(published.length + replayed);
  say(`5. Replayed those ${replayed} to ${queue.name}. The malformed ones stay parked.`);
  for (const { count, detail } of reasons) say(`   ${count} not replayed: ${detail}`);

  const parkedIds = (await look(broker, dlq)).map((letter) => String(letter.properties.get("messageId")));
  return drawLedger(
    { published, handled: [...shop.shipped.keys()], parked: parkedIds },
    { retried: consumer.stats().retried, replayed },
  );
}

/** All that the DLQ holds. Closing gives it back, which is safe only because this DLQ has no delivery limit to reach. */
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
