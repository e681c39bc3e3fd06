import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parsesDeaths } from "../../src/message/harmful-deaths.js";
import { numbered } from "../archive/support.js";
import { scene } from "../jobs/support.js";
import { service } from "../server/service.js";
import { startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { rulesOn } from "./support.js";

/** Messages that have died in "work", and the config of a service with one rule for them. */
async function ruled(ids: string[], entry: object) {
  const s = await scene();
  await s.kill("work", ids);
  const rule = { name: "again", queues: ["dlq"], recoveredAfter: "700ms", ...entry };
  const config = {
    url: s.v.url,
    managementUrl: s.v.managementUrl,
    db: s.db,
    vhosts: [{ archive: ["dlq"] }],
    replayRules: [rule],
  };
  const rules = rulesOn(s.archive, s.place, rule);
  const when = (met) => until(async () => met(await rules.first()), String(met));
  return { ...s, config, rules, when };
}

const times = (seen: string[], id: string) => seen.filter((each) => each === id).length;

test("a consumer that only rejects gets one replay for each delay, also from two instances", async () => {
  const s = await ruled(["poison", "flaky", "fine"], { delays: ["100ms", "100ms"] });
  const { seen } = await s.consume("work", (id) => id === "poison" || (id === "flaky" && times(seen, id) === 1));
  await service(s.config);
  if (s.archive.kind === "postgres") await service(s.config);
  // A replay is counted when its job has ended, which can be after the message has died again.
  await s.when(({ counts, jobId }) => counts.givenUp === 1 && counts.recovered === 2 && jobId === null);
  expect(seen.sort()).toEqual(["fine", "flaky", "flaky", "poison", "poison"]);
  expect((await s.rules.first()).counts).toEqual({ waiting: 0, retried: 5, recovered: 2, givenUp: 1 });
  expect(await s.letters("open")).toHaveLength(1);
  expect(await s.log()).toContainEqual(expect.stringMatching(/^rule:again replay \d$/));
});

test.each([
  ["every field", { "!": "timestamp", value: Math.floor(Date.now() / 1000) }],
  ["no time", undefined],
])("a consumer that drops every header, and writes an x-death with %s, cannot make a rule loop", async (_, time) => {
  const s = await ruled(["a"], { delays: ["100ms", "100ms"] });
  const ch = await s.v.channel();
  let deliveries = 0;
  await ch.consume("work", (message) => {
    deliveries++;
    const headers = {
      "x-death": [{ queue: "work", reason: "rejected", count: 1, exchange: "", "routing-keys": ["work"], time }],
    };
    ch.sendToQueue("dlq", message.content, { messageId: message.properties.messageId, headers });
    ch.ack(message);
  });
  await service(s.config);
  await s.when(({ counts, jobId }) => counts.givenUp === 1 && jobId === null);
  // RabbitMQ 3.13 drops an incomplete entry. The message then names no queue, so its second attempt cannot be sent.
  const sent = !time && parsesDeaths(s.v.version) ? 1 : 2;
  expect(deliveries).toBe(sent);
  expect((await s.rules.first()).counts).toEqual({ waiting: 0, retried: sent, recovered: 0, givenUp: 1 });
  expect(await s.letters("open")).toHaveLength(1);
});

slowTest("a letter that cannot be sent uses up its attempts, and stays open", async () => {
  const s = await ruled(["a"], { delays: ["100ms", "100ms"] });
  await s.v.ch.deleteQueue("work");
  await service(s.config);
  await s.when(({ counts }) => counts.givenUp === 1);
  expect((await s.rules.first()).counts).toEqual({ waiting: 0, retried: 0, recovered: 0, givenUp: 1 });
  expect(await s.letters("open")).toHaveLength(1);
});

slowTest("in an outage a rule probes with different messages, and then resumes past a poison one", async () => {
  const ids = numbered(30);
  // The second delay leaves time to archive the 20 deaths that show an outage. Before that, a retry is no probe.
  const s = await ruled(ids, { delays: ["300ms", "2s", "100ms"], recoveredAfter: "500ms" });
  let isDown = true;
  await s.drain();
  const { seen } = await s.consume("work", (id) => {
    if (seen.length > 32) isDown = false;
    return isDown || id === "m29";
  });
  await service(s.config);
  await s.when(({ state }) => state === "backing-off");
  await until(() => seen.length >= 32);
  expect(new Set(seen.slice(30)).size).toBe(seen.length - 30);
  expect(seen.length).toBeLessThan(34);
  await s.when(({ counts }) => counts.recovered === 29 && counts.givenUp === 1);
  expect(await s.rules.first()).toMatchObject({ state: "active", counts: { waiting: 0 } });
  expect(times(seen, "m29")).toBe(3);
});

slowTest("the count survives kill -9 in the middle of a job", async () => {
  const ids = numbered(8);
  const s = await ruled(ids, { delays: ["100ms", "100ms"], rate: 5 });
  const { seen } = await s.consume("work", () => true);
  const file = join(tempFolder(), "lazaret.yaml");
  writeFileSync(file, JSON.stringify({ ...s.config, port: 0 }));
  const first = startCli(["serve", "--config", file], s.v);
  await until(() => seen.length >= 3);
  first.child.kill("SIGKILL");
  await service(s.config);
  await s.when(({ counts, jobId }) => counts.givenUp >= 8 && counts.waiting === 0 && jobId === null);
  // A message that was on its way at the kill is sent twice, and each copy has one attempt left.
  for (const id of ids) expect([2, 4]).toContain(times(seen, id));
});
