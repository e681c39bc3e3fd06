import { deadLetter } from "./harness/messages.mjs";
import { lazaret, step } from "./harness/processes.mjs";
import { interleave } from "./harness/rounds.mjs";
import { QUEUE_TYPES, withBroker } from "./harness/stage.mjs";
import { printRates, printRatesHead } from "./harness/table.mjs";

const COMMANDS = { peek: ["peek", "orders.dlq"], plan: ["replay", "orders.dlq", "--dry-run"] };

/** Reads a whole DLQ and gives it back, beside a drain that keeps nothing. */
export function read({ rounds, scaled }) {
  const count = scaled(100_000);
  return withBroker(async (broker) => {
    printRatesHead();
    for (const type of QUEUE_TYPES) {
      await broker.declare("orders", type);
      const results = await interleave(rounds, [...Object.keys(COMMANDS), "bare drain"], async (name) => {
        await broker.declare("orders.dlq", type);
        await broker.fill("orders.dlq", count, deadLetter);
        const command = COMMANDS[name];
        const figures = await (command
          ? lazaret(broker, command, { selected: count })
          : step("amqplib", "drain", { url: broker.url, count }));
        await broker.reaches("orders.dlq", command ? count : 0, 1000);
        return { ...figures, count };
      });
      for (const name of Object.keys(COMMANDS)) {
        printRates(`${type}, ${name}`, { lazaret: results[name], "bare drain": results["bare drain"] });
      }
    }
  });
}
