import { deadLetter } from "./harness/messages.mjs";
import { lazaret, node, step } from "./harness/processes.mjs";
import { interleave } from "./harness/rounds.mjs";
import { QUEUE_TYPES, withBroker } from "./harness/stage.mjs";
import { figure, printRates, printRatesHead } from "./harness/table.mjs";

const COMMANDS = {
  peek,
  "peek --json": (broker, count) => lazaret(broker, ["peek", "orders.dlq"], { selected: count }),
  plan: (broker, count) => lazaret(broker, ["replay", "orders.dlq", "--dry-run"], { selected: count }),
};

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
        const figures = await (command?.(broker, count) ?? step("amqplib", "drain", { url: broker.url, count }));
        await broker.reaches("orders.dlq", command ? count : 0, 1000);
        return { ...figures, count };
      });
      for (const name of Object.keys(COMMANDS)) {
        printRates(`${type}, ${name}`, { lazaret: results[name], "bare drain": results["bare drain"] });
      }
    }
  });
}

/** As a person runs it: it prints the groups and a few examples, where `--json` prints every message. */
async function peek({ url, managementUrl }, count) {
  const addresses = ["--url", url, "--management-url", managementUrl];
  const { stdout, ...figures } = await node("dist/cli/main.js", "peek", "orders.dlq", ...addresses);
  if (!stdout.includes(`\n${figure(count)} messages in "orders.dlq"`)) throw new Error(`lazaret peek:\n${stdout}`);
  return figures;
}
