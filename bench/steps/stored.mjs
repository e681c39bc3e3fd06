// Each step loads Lazaret from `root`, which may hold an earlier commit.
import { join } from "node:path";
import { monitorEventLoopDelay } from "node:perf_hooks";
import { pathToFileURL } from "node:url";
import { deadLetter } from "../harness/messages.mjs";
import { timed } from "../harness/timed.mjs";

const PLACE = { vhost: "/", queue: "orders.dlq" };
const BATCH = 2000;
const MODULES = [
  "archive/database",
  "archive/ingest/ingest",
  "archive/overview",
  "auth/caller",
  "jobs/remove",
  "jobs/job",
  "jobs/transitions",
  "jobs/worker",
  "message/field-table",
  "message/properties",
  "operations/operations",
];

async function withArchive({ root, db, url }, work) {
  const lazaret = {};
  for (const name of MODULES) Object.assign(lazaret, await import(pathToFileURL(join(root, "dist", `${name}.js`))));
  const archive = await lazaret.openArchive(db);
  const operations = new lazaret.Operations({ archive, brokers: new Map([["/", { url }]]) }, lazaret.LAZARET);
  return work(lazaret, archive, operations).finally(() => archive.close());
}

async function measured(work) {
  const delay = monitorEventLoopDelay();
  delay.enable();
  return { ...(await timed(work)), stallMs: delay.max / 1e6 };
}

/** Half were parked by a consumer, in 25 groups. The broker dead-lettered the rest. Each has its own ids and time. */
function messageOf({ FieldTable, Properties }, n, count) {
  const { body, headers: parked, ...values } = deadLetter(n, count);
  const time = new Date(parked["lazaret-failed-at"]);
  const death = { count: 1, reason: "rejected", queue: "orders", time, exchange: "shop", "routing-keys": ["created"] };
  const first = {
    "x-first-death-queue": "orders",
    "x-first-death-reason": "rejected",
    "x-first-death-exchange": "shop",
  };
  const headers = { "trace-id": values.messageId, ...(n % 2 === 0 ? parked : { "x-death": [death], ...first }) };
  if (n % 9973 === 0) body.write("needle-in-body 90210777", 500);
  const properties = Properties.empty.with({ ...values, deliveryMode: 2, headers: FieldTable.empty.with(headers) });
  return { exchange: "orders.dlx", routingKey: "created", properties, body, redelivered: false };
}

export function fill(options) {
  const { count } = options;
  return withArchive(options, async (lazaret, archive) => {
    const run = lazaret.newDeliveryRun(PLACE);
    for (let done = 0; done < count; done += BATCH) {
      const length = Math.min(BATCH, count - done);
      const batch = Array.from({ length }, (_, index) => messageOf(lazaret, done + index, count));
      await lazaret.storeLetters(archive, run, batch);
    }
    return {};
  });
}

export function plan(options) {
  return withArchive(options, async (lazaret, archive, operations) => {
    const [largest] = await lazaret.listGroups(archive, PLACE);
    const selection = options.isByGroup ? { group: [largest.id] } : {};
    const { id } = await lazaret.create(archive, { ...PLACE, from: "archive", selection }, "bench", false);
    const figures = await measured(() => lazaret.work(id, { archive, operations }));
    const { report, sendable, canaries } = (await lazaret.readRecord(archive.db, id)).journal.plan;
    await lazaret.removeJob(archive, id);
    const result = JSON.stringify([sendable, report.destinations, canaries.map(({ messageId }) => messageId)]);
    return { ...figures, read: report.selected, result };
  });
}

/** As the console counts the matches: in steps of a second, each from the cursor of the last. */
export function search(options) {
  return withArchive(options, async (_lazaret, _archive, operations) => {
    const request = { ...PLACE, selection: { search: options.text } };
    let step;
    const figures = await measured(async () => {
      do step = await operations.count(request, new AbortController().signal, step?.next);
      while (step.next);
    });
    return { ...figures, read: step.scanned, result: `${step.selected} of ${step.scanned}` };
  });
}
