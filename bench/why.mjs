import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { lazaret } from "./harness/processes.mjs";
import { interleave } from "./harness/rounds.mjs";
import { withBroker, withFolder } from "./harness/stage.mjs";
import { printHead, printRow, spread } from "./harness/table.mjs";

/** 1 KiB of JSON with 25 values. Four in five were rejected, all in one currency, and the rest expired. */
function deadLetter(n) {
  const isRejected = n % 5 !== 0;
  const order = {
    orderId: randomUUID(),
    currency: isRejected ? "CHF" : ["EUR", "USD", "GBP"][n % 3],
    total: ((n * 7919) % 50_000) / 100,
    customer: { id: n % 997, tier: ["free", "plus", "pro"][n % 3], address: { country: "NL", zip: `${n % 9001}` } },
    items: [1, 2, 3].map((item) => ({ sku: `SKU-${(n * item) % 211}`, quantity: 1 + ((n + item) % 4) })),
  };
  const note = "x".repeat(1024 - JSON.stringify({ ...order, note: "" }).length);
  const death = { queue: "orders", reason: isRejected ? "rejected" : "expired", count: 1, exchange: "shop" };
  const body = Buffer.from(JSON.stringify({ ...order, note }));
  return { body, messageId: randomUUID(), contentType: "application/json", headers: { "x-death": [death] } };
}

/** The time and peak memory of `lazaret why` on 20,000 messages of 1 KiB, in each place that it can read. */
export function why({ rounds, scaled }) {
  const count = scaled(20_000);
  return withFolder((folder) =>
    withBroker(async (broker) => {
      const run = (command, options, counted) =>
        lazaret(broker, [command, "orders.dlq", ...options], { [counted]: count });
      const [file, db] = [join(folder, "orders.ndjson"), join(folder, "archive.db")];
      await broker.declare("orders.dlq", "classic");
      await broker.fill("orders.dlq", count, deadLetter);
      await run("export", ["--out", file], "exported");
      await broker.reaches("orders.dlq", count);
      await run("archive", ["--db", db], "archived");
      await broker.fill("orders.dlq", count, deadLetter);
      const places = { "classic queue": [], "archive, SQLite": ["--archived", "--db", db], file: ["--file", file] };
      const results = await interleave(rounds, Object.keys(places), async (place) => {
        await broker.reaches("orders.dlq", count);
        return run("why", places[place], "scanned");
      });
      printHead("Read from", "Seconds", "Peak memory, MB");
      for (const [place, runs] of Object.entries(results)) {
        const seconds = runs.map(({ ms }) => ms / 1000);
        printRow(place, spread(seconds, 1), spread(runs.map(({ peakMb }) => peakMb)));
      }
    }),
  );
}
