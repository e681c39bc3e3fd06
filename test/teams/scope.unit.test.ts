import { randomUUID } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { recordAction } from "../../src/archive/actions.js";
import { listAlerts, saveAlerts } from "../../src/archive/alerts.js";
import { openArchive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { identityOf } from "../../src/auth/caller.js";
import { Operations } from "../../src/operations/operations.js";
import { configSchema, metricsNeedToken } from "../../src/server/config/config.js";
import { withoutNames } from "../../src/server/views/other-queues.js";
import { wire } from "../server/letters.js";
import { newDatabase } from "../support/postgres.js";

async function newArchive() {
  const archive = await openArchive(await newDatabase());
  onTestFinished(() => archive.close());
  return archive;
}

const token = { name: "a", token: "t" };

test("a token takes one role or several, and a limited one closes the metrics", () => {
  const needs = (more: object, metrics = {}) =>
    metricsNeedToken(configSchema.parse({ tokens: [{ ...token, ...more }], metrics }));
  expect(needs({ role: "viewer" })).toBe(false);
  expect(needs({ role: "viewer", queues: ["*"] })).toBe(false);
  expect(needs({ role: "viewer", vhosts: ["a"] })).toBe(true);
  expect(needs({ roles: [{ role: "operator", queues: ["a.*"] }] })).toBe(true);
  expect(needs({ role: "viewer", vhosts: ["a"] }, { requireToken: false })).toBe(false);
  const roles = [{ role: "viewer" }];
  expect(() => needs({})).toThrow("role");
  expect(() => needs({ role: "viewer", roles })).toThrow("Give one of");
  expect(() => needs({ roles, queues: ["a"] })).toThrow("in each of its entries");
  expect(() => needs({ role: "viewer", queues: [] })).toThrow("a name or a pattern");
});

test("the action log has full pages of one's own entries, and wider ones only for a role that is as wide", async () => {
  const archive = await newArchive();
  const subjects = [{}, { vhost: "v" }, ...["a.1", "b.1", "A.1"].map((queue) => ({ vhost: "v", queue }))];
  await archive.write(async (trx) => {
    for (let round = 0; round < 3; round++)
      for (const subject of subjects) await recordAction(trx, { actor: "x", kind: "k", ...subject });
  });
  const pagesOf = async (scope: object, limit: number) => {
    const { log } = new Operations({ brokers: new Map(), archive }, identityOf("a", [{ role: "viewer", ...scope }]));
    const pages: number[] = [];
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const page = await log.list({ limit, cursor });
      pages.push(page.actions.length);
      cursor = page.cursor;
    }
    return pages;
  };
  expect(await pagesOf({ queues: ["a.*"] }, 2)).toEqual([2, 1]);
  expect(await pagesOf({ queues: ["c.*"] }, 2)).toEqual([0]);
  expect(await pagesOf({ vhosts: ["v"] }, 6)).toEqual([6, 6]);
  expect(await pagesOf({}, 20)).toEqual([15]);
});

test("the history of alerts fills its pages across long runs of hidden ones", async () => {
  const archive = await newArchive();
  const alerts = Array.from({ length: 1300 }, (_, n) => ({
    id: randomUUID(),
    startedAt: n,
    endedAt: n,
    undelivered: false,
    content: n % 600 === 10 ? `own ${n}` : "other",
  }));
  await saveAlerts(archive, alerts);
  const isOwn = (content: string): boolean => content !== "other";
  const first = await listAlerts(archive, 2, undefined, isOwn);
  expect(first.contents).toEqual(["own 1210", "own 610"]);
  expect(await listAlerts(archive, 2, first.cursor, isOwn)).toEqual({ contents: ["own 10"], cursor: null });
});

test("why samples no work queue on which the caller is only a viewer", async () => {
  const archive = await newArchive();
  const place = { vhost: "v", queue: "orders.dlq" };
  await storeLetters(archive, newDeliveryRun(place), [{ ...wire({}), redelivered: false }]);
  const caller = identityOf("a", [{ role: "operator", queues: ["*.dlq"] }, { role: "viewer" }]);
  // There is no broker, so an attempt to sample would fail.
  const operations = new Operations({ brokers: new Map(), archive }, caller);
  const { warnings } = await operations.why({ ...place, selection: {}, baseline: "1s" });
  expect(warnings).toEqual(['The traffic of "orders" was not sampled: you are no operator of that queue.']);
});

test("a name is taken out of a sentence as a whole, whatever quotes the names have", () => {
  expect(withoutNames(["pay", 'a"b'])('"my"own" feeds "pay", "a"b" and "pay.mine", to pay.')).toBe(
    `"my"own" feeds (another team's queue), (another team's queue) and "pay.mine", to pay.`,
  );
});
