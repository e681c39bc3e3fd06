import { monitorEventLoopDelay } from "node:perf_hooks";
import { expect, test } from "vitest";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { countLetters } from "../../src/archive/overview.js";
import { readLetters } from "../../src/archive/read.js";
import { scene } from "../jobs/support.js";
import { until } from "../support/until.js";

const COUNT = 1_000_000;
const SENT = 30_000;

test("a job freezes a million letters in bounded memory, and a cancel accounts for each", async () => {
  const s = await scene();
  await s.archived("q", ["0"]);
  const [{ message }] = await readLetters(s.archive.db, ["1"]);
  const run = newDeliveryRun(s.place);
  for (let stored = 1; stored < COUNT; stored += 5000) {
    const batch = Array.from({ length: Math.min(5000, COUNT - stored) }, (_, i) => ({
      ...message,
      properties: message.properties.with({ messageId: String(stored + i) }),
      redelivered: false,
    }));
    await storeLetters(s.archive, run, batch);
    await s.v.depth("q");
  }

  const jobs = s.service();
  const delay = monitorEventLoopDelay();
  let heap = 0;
  jobs.onChange(() => {
    heap = Math.max(heap, process.memoryUsage().heapUsed);
  });
  delay.enable();
  const began = performance.now();
  const { id } = await jobs.plan({ ...s.place, from: "archive", selection: {} });
  await until(async () => (await jobs.get(id)).state !== "planning", "the plan", 500_000);
  const planned = performance.now();
  await jobs.start(id, {});
  await until(async () => (await jobs.get(id)).progress.done >= SENT, "the first messages", 300_000);
  await jobs.cancel(id);
  const { report } = await jobs.ended(id);
  const rate = Math.round((report.replayed * 1000) / (performance.now() - planned));
  console.log(
    `plan ${Math.round((planned - began) / 1000)} s, replay ${rate}/s, heap ${Math.round(heap / 1e6)} MB, ` +
      `event loop p99 ${Math.round(delay.percentile(99) / 1e6)} ms, longest ${Math.round(delay.max / 1e6)} ms`,
  );

  expect([report.selected, await s.v.depth("q"), jobs.errors]).toEqual([COUNT, report.replayed, []]);
  expect(await countLetters(s.archive, s.place)).toBe(report.skipped);
  expect(heap).toBeLessThan(300e6);
});
