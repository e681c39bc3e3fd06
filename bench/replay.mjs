import { deadLetter } from "./harness/messages.mjs";
import { lazaret, step } from "./harness/processes.mjs";
import { interleave } from "./harness/rounds.mjs";
import { QUEUE_TYPES, withBroker } from "./harness/stage.mjs";
import { printRates, printRatesHead } from "./harness/table.mjs";

const MOVERS = {
  lazaret: (broker, count) => lazaret(broker, ["replay", "orders.dlq", "--yes"], { replayed: count }),
  relay: ({ url }, count) => step("amqplib", "relay", { url, count }),
  "shovel over TCP": (broker, count) => shovel(broker, count, broker.url),
  shovel: (broker, count) => shovel(broker, count, "amqp://"),
  "one by one": ({ url }, count) => step("amqplib", "oneByOne", { url, count }),
};

/** Moves a DLQ back to a queue of the same type, which has no consumer. */
export function replay({ rounds, scaled }) {
  return withBroker(async (broker) => {
    printRatesHead();
    for (const type of QUEUE_TYPES) {
      const results = await interleave(rounds, Object.keys(MOVERS), async (name) => {
        const count = scaled(name === "one by one" ? 2000 : 100_000);
        await broker.declare("orders", type);
        await broker.declare("orders.dlq", type);
        await broker.fill("orders.dlq", count, deadLetter);
        const figures = await MOVERS[name](broker, count);
        await broker.reaches("orders", count, 1000);
        await broker.reaches("orders.dlq", 0, 1000);
        return { ...figures, count };
      });
      printRates(type, results);
    }
  });
}

/** As the management UI's "Move messages" sets it up. With the `uri` "amqp://", it uses no socket. */
async function shovel(broker, count, uri) {
  const { username, password } = new URL(broker.url);
  const parameter = async (method, body) => {
    const headers = { authorization: `Basic ${btoa(`${username}:${password}`)}`, "content-type": "application/json" };
    const answer = await fetch(`${broker.managementUrl}/api/parameters/shovel/%2F/move`, { method, headers, body });
    if (!answer.ok) throw new Error(`The shovel was refused: ${await answer.text()}`);
  };
  const value = {
    "src-uri": uri,
    "src-queue": "orders.dlq",
    "src-prefetch-count": 1000,
    "dest-uri": uri,
    "dest-queue": "orders",
    "ack-mode": "on-confirm",
  };
  const start = performance.now();
  await parameter("PUT", JSON.stringify({ value }));
  await broker.reaches("orders", count);
  const ms = performance.now() - start;
  await parameter("DELETE");
  return { ms };
}
