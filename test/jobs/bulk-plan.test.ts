import { expect, test, vi } from "vitest";
import { editLetter } from "../../src/archive/edit.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { pageOfItems } from "../../src/archive/jobs.js";
import { listGroups } from "../../src/archive/overview.js";
import { LAZARET } from "../../src/auth/caller.js";
import { BulkPlan } from "../../src/jobs/bulk-plan.js";
import { readRecord } from "../../src/jobs/job.js";
import { FieldTable } from "../../src/message/field-table.js";
import { Properties } from "../../src/message/properties.js";
import { message, numbered } from "../archive/support.js";
import { variedMessages } from "../archive/varied.js";
import { scene } from "./support.js";

test("a plan made in bulk equals one that reads every message", async () => {
  const s = await scene();
  await s.v.ch.assertQueue("orders");
  await s.v.ch.assertQueue("other");
  await s.v.ch.assertQueue("small", { arguments: { "x-max-length-bytes": 300, "x-overflow": "reject-publish" } });
  const headers = { "lazaret-queue": "small" };
  const sized = numbered(300).map((id, n) => message(id, { headers, body: "x".repeat((n * 37) % 400) }));
  await storeLetters(s.archive, newDeliveryRun(s.place), [...variedMessages(1200, 7), ...sized]);
  const properties = Properties.empty.with({ headers: FieldTable.empty.with({ "lazaret-queue": "other" }) });
  for (const id of ["700", "900", "1400"]) await editLetter(s.archive, id, { properties }, LAZARET);
  const [largest, second] = await listGroups(s.archive, s.place);
  const jobs = s.service();
  const readWhole = vi.spyOn(BulkPlan.prototype, "learn");

  async function planOf(request: object) {
    const { id, state, problem } = await jobs.planned(request);
    expect([state, problem]).toEqual(["planned", null]);
    const { plan, canaries, span, progress } = (await readRecord(s.archive.db, Number(id))).journal;
    const items = await pageOfItems(s.archive, Number(id), 0, 5000);
    return { plan, span, progress, items, canaries: canaries.map(({ id: _, ...canary }) => canary) };
  }

  for (const [selection, options] of [
    [{}, {}],
    [{}, { to: "original", allowedQueues: ["orders", "small"] }],
    [{ group: [largest.id, second.id] }, {}],
  ]) {
    readWhole.mockClear();
    // With a limit, every message is read.
    const plain = await planOf({ ...options, selection: { ...selection, limit: 1_000_000 } });
    expect(readWhole).not.toHaveBeenCalled();
    expect(await planOf({ ...options, selection })).toEqual(plain);
    expect(readWhole.mock.calls.length).toBeGreaterThan(0);
    expect(readWhole.mock.calls.length).toBeLessThan(0.8 * plain.items.length);
  }
  readWhole.mockRestore();
});

test("a job sends what was planned in bulk, and nothing that arrived later", async () => {
  const s = await scene();
  await s.v.ch.assertQueue("orders");
  const ids = numbered(600);
  const archive = (some: string[]) =>
    storeLetters(
      s.archive,
      newDeliveryRun(s.place),
      some.map((id) => message(id)),
    );
  await archive(ids);
  const jobs = s.service();
  const { id } = await jobs.planned();
  await archive(["late"]);
  await jobs.start(id, {});
  expect((await jobs.ended(id)).report.replayed).toBe(600);
  expect(await s.arrived("orders")).toEqual(ids);
});
