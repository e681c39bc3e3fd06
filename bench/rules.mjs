import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { openArchive } from "../dist/archive/database.js";
import { newDeliveryRun, storeLetters } from "../dist/archive/ingest/ingest.js";
import { COLUMNS } from "../dist/archive/schema.js";
import { LAZARET } from "../dist/auth/caller.js";
import { Jobs } from "../dist/jobs/jobs.js";
import { ReplayRules } from "../dist/jobs/rules/rules.js";
import { advanceRules, runRules } from "../dist/jobs/rules/run.js";
import { JobRunner } from "../dist/jobs/runner.js";
import { ManagementClient } from "../dist/management/client.js";
import { managementEndpoint } from "../dist/management/endpoint.js";
import { FieldTable } from "../dist/message/field-table.js";
import { NO_FORMATS } from "../dist/message/formats.js";
import { Properties } from "../dist/message/properties.js";
import { withDatabases } from "./harness/databases.mjs";
import { deadLetter } from "./harness/messages.mjs";
import { interleave, median } from "./harness/rounds.mjs";
import { withBroker } from "./harness/stage.mjs";
import { figure, printHead, printRow, spread } from "./harness/table.mjs";

const PLACE = { vhost: "/", queue: "orders.dlq" };
const RULE = { name: "bench", vhost: "/", queues: [PLACE.queue], recoveredAfter: 60_000, alertAfter: 900_000 };

/** What an idle replay rule costs as the archive grows, and how fast due letters go beside an ordinary job. */
export function rules({ rounds, scaled }) {
  return withDatabases(async (databases) => {
    await withBroker(async (broker) => {
      const count = scaled(10_000);
      printHead("Database", `${figure(count)} due letters by`, "Messages a second");
      for (const [name, lend] of Object.entries(databases)) {
        const rates = await interleave(rounds, Object.keys(SENDERS), (sender) =>
          lend((db) => withArchive(db, (archive) => rateOf(SENDERS[sender], archive, broker, count))),
        );
        for (const sender of Object.keys(SENDERS)) printRow(name, sender, spread(rates[sender]));
      }
    });
    const sizes = [scaled(10_000), scaled(1_000_000)];
    console.log();
    printHead("One pass of an idle rule, ms", ...sizes.map((size) => `${figure(size)} waiting`));
    for (const [name, lend] of Object.entries(databases)) {
      printRow(name, ...(await lend((db) => withArchive(db, (archive) => idleCosts(archive, sizes)))));
    }
  });
}

/** Each starts sending, and gives a promise that settles once it has stopped. */
const SENDERS = {
  "a rule": (context, runner, signal) => runRules(context, runner, signal, console.error),
  async "an ordinary job"(_context, runner) {
    const jobs = new Jobs(runner, LAZARET);
    await jobs.start((await jobs.plan({ ...PLACE, from: "archive", selection: {} })).id, {});
  },
};

async function rateOf(send, archive, broker, count) {
  await broker.declare("orders", "quorum");
  await broker.declare(PLACE.queue, "quorum");
  await fill(archive, count);
  const context = contextOf(archive, 100);
  // Schedules the letters, as a running rule does when they arrive.
  await new ReplayRules(context).pause(LAZARET, RULE.name);
  await advanceRules(context, () => {});
  await new ReplayRules(context).resume(LAZARET, RULE.name);
  await sleep(100);
  const management = new ManagementClient(managementEndpoint(broker.url, broker.managementUrl));
  const runner = new JobRunner({ archive, brokers: new Map([["/", { url: broker.url, management }]]) });
  const stop = new AbortController();
  runner.start();
  const start = performance.now();
  const sending = send(context, runner, stop.signal);
  await broker.reaches("orders", count);
  const ms = performance.now() - start;
  stop.abort();
  await Promise.all([sending, runner.close()]);
  return (1000 * count) / ms;
}

async function idleCosts(archive, sizes) {
  const context = contextOf(archive, 86_400_000);
  const costs = [];
  await fill(archive, sizes[0]);
  await advanceRules(context, () => {});
  for (const size of sizes) {
    await multiply(archive, sizes[0], size);
    const times = [];
    for (let pass = 0; pass < 200; pass++) {
      const start = performance.now();
      await advanceRules(context, () => {});
      times.push(performance.now() - start);
    }
    costs.push(figure(median(times), 2));
  }
  return costs;
}

/** Copies the first `seed` scheduled letters up to `size`. The copies have no bodies, which an idle rule never reads. */
async function multiply(archive, seed, size) {
  const copy = (table, key, shift) => {
    const columns = Object.keys(COLUMNS[table]);
    const values = columns.map((column) => (column === key ? `${key} + ${shift}` : column));
    return sql.raw(
      `insert into ${table} (${columns}) select ${values} from ${table} where ${key} <= ${Math.min(seed, size - shift)}`,
    );
  };
  for (let shift = seed; shift < size; shift += seed) {
    await archive.write(async (trx) => {
      await copy("letters", "id", shift).execute(trx);
      await copy("rule_letters", "letter_id", shift).execute(trx);
      await trx
        .updateTable("rule_cursors")
        .set({ letter_id: Math.min(size, shift + seed) })
        .execute();
    });
  }
}

function contextOf(archive, delay) {
  return { archive, formats: NO_FORMATS, rules: [{ ...RULE, delays: [delay] }] };
}

async function withArchive(db, work) {
  const archive = await openArchive(db);
  return work(archive).finally(() => archive.close());
}

async function fill(archive, count) {
  for (let at = 0; at < count; at += 2000) {
    const messages = Array.from({ length: Math.min(2000, count - at) }, (_, n) => {
      const { body, headers, ...given } = deadLetter(at + n, count);
      const properties = Properties.empty.with({ ...given, headers: FieldTable.empty.with(headers) });
      return { exchange: "", routingKey: PLACE.queue, properties, body, redelivered: false };
    });
    await storeLetters(archive, newDeliveryRun(PLACE), messages);
  }
}
