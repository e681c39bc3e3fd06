import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { withDatabases } from "./harness/databases.mjs";
import { deadLetter } from "./harness/messages.mjs";
import { lazaret } from "./harness/processes.mjs";
import { interleave } from "./harness/rounds.mjs";
import { QUEUE_TYPES, withBroker, withFolder } from "./harness/stage.mjs";
import { printHead, printRow, spread } from "./harness/table.mjs";

const SMALL = 1400;
const COUNT = SMALL + 150;
const LARGE_BODY = Buffer.from(JSON.stringify({ attachment: randomBytes(3 * 2 ** 20).toString("base64") }));

/** By the time that the large ones come, a reader is asking for a thousand messages at once. */
function smallThenLarge(n, count) {
  return n <= SMALL ? deadLetter(n, count) : { ...deadLetter(n, count), body: LARGE_BODY };
}

/** The peak memory of each command that reads a queue, on 150 messages of 4 MiB behind 1,400 of 1 KiB. */
export function large({ rounds }) {
  return withDatabases((databases) =>
    withBroker(async (broker) => {
      const run = (command, options, counted) =>
        lazaret(broker, [command, "orders.dlq", ...options], { [counted]: COUNT });
      const toFile = (command, options, counted) =>
        withFolder((folder) => run(command, [...options, "--out", join(folder, "out.ndjson")], counted));
      const commands = {
        peek: () => run("peek", [], "scanned"),
        export: () => toFile("export", [], "exported"),
        discard: () => toFile("discard", ["--yes"], "discarded"),
        replay: () => run("replay", ["--yes"], "replayed"),
        "archive, SQLite": () => databases.SQLite((db) => run("archive", ["--db", db], "archived")),
        "archive, PostgreSQL": () => databases.PostgreSQL((db) => run("archive", ["--db", db], "archived")),
      };
      printHead("Queue", "Command", "Peak memory, MB", "Seconds");
      for (const type of QUEUE_TYPES) {
        const results = await interleave(rounds, Object.keys(commands), async (name) => {
          await broker.declare("orders", type);
          await broker.declare("orders.dlq", type);
          await broker.fill("orders.dlq", COUNT, smallThenLarge);
          return commands[name]();
        });
        for (const [name, runs] of Object.entries(results)) {
          const seconds = runs.map(({ ms }) => ms / 1000);
          printRow(type, name, spread(runs.map(({ peakMb }) => peakMb)), spread(seconds, 1));
        }
      }
    }),
  );
}
