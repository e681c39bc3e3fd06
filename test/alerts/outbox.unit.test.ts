import { EventEmitter } from "node:events";
import { expect, onTestFinished, test } from "vitest";
import { Alerts } from "../../src/alerts/alerts.js";
import { listAlerts, pruneAlerts, saveAlerts } from "../../src/archive/alerts.js";
import type { Archive } from "../../src/archive/database.js";
import { UNMASKED } from "../../src/auth/caller.js";
import type { Monitor } from "../../src/monitor/monitor.js";
import { until } from "../support/until.js";
import { configOf, manyDlqs, type Poll, poller, receiver, tempArchive } from "./fixtures.js";

const depth = (messages: number): Poll => ({ queues: { "a.dlq": { messages } } });
const [FIRING, RESOLVED] = ["firing open a.dlq", "resolved open a.dlq"];

/** The alerts of one run of the service, on snapshots that the test supplies. */
async function run(archive: Archive, channels: object[]) {
  const config = configOf({ channels, resolveAfter: "0s", look: false, rules: { archiveUnreachable: { for: "0s" } } });
  const monitor = Object.assign(new EventEmitter(), { vhosts: ["/"], archive: {}, snapshots: () => [] });
  const log: string[] = [];
  const write = (line: string) => void log.push(line);
  const alerts = new Alerts({
    config,
    archive,
    monitor: monitor as unknown as Monitor,
    redactor: UNMASKED,
    publicUrl: () => undefined,
    logger: { info: write, warn: write, error: write },
  });
  onTestFinished(() => alerts.close());
  await alerts.start();
  const take = poller();
  /** Shows a poll, and waits until so many alerts fire. */
  async function see(poll: Poll, firing: number) {
    const { snapshot, archive } = take(poll, Date.now());
    monitor.archive = archive;
    monitor.emit("snapshot", snapshot);
    await until(() => alerts.firing().length === firing);
  }
  return { alerts, see, log };
}

/** `archive`, with a switch that makes reads and writes fail. */
function breakable(archive: Archive) {
  const check = () => {
    if (self.broken) throw new Error("The disk is gone.");
    return archive;
  };
  const self = {
    ...archive,
    broken: false,
    get db() {
      return check().db;
    },
    write: (async (work) => check().write(work)) as Archive["write"],
  };
  return self;
}

test("an end waits behind its start, which is tried again with the same id and text", async () => {
  const hook = await receiver({ status: 500 }, { status: 429, headers: { "retry-after": "1" } });
  const { alerts, see } = await run(await tempArchive(), [hook.webhook()]);
  await see(depth(1), 1);
  await see(depth(0), 0);
  await until(() => alerts.channels()[0]?.sent === 2);
  expect(hook.told()).toEqual([FIRING, FIRING, FIRING, RESOLVED]);
  expect(new Set(hook.requests.map(({ headers, body }) => `${headers["webhook-id"]} ${body}`)).size).toBe(2);
});

test("a channel that hangs or refuses holds up no other, and a refusal is not tried again", async () => {
  const [hung, refusing, well] = [await receiver("hang"), await receiver({ status: 400 }), await receiver()];
  const channels = [hung.webhook("hung"), refusing.webhook("refusing"), well.webhook("well")];
  const { alerts, see, log } = await run(await tempArchive(), channels);
  await see(depth(1), 1);
  await see(depth(0), 0);
  await until(() => alerts.channels()[1]?.sent === 1 && alerts.channels()[2]?.sent === 2);
  await until(() => hung.requests.length > 0);
  expect([hung.told(), refusing.told()]).toEqual([[FIRING], [FIRING, RESOLVED]]);
  expect(alerts.channels()).toMatchObject([{ pending: 2 }, { pending: 0, failed: 1 }, { pending: 0 }]);
  const shown = JSON.stringify([log, alerts.channels(), await alerts.history({ limit: 10 })]);
  expect(shown).toContain("HTTP 400");
  expect(shown).not.toMatch(/hunter2|whsec_|127\.0\.0\.1/);
  hung.close();
});

test("a restart delivers what was left, in order, and pages nobody again", async () => {
  const archive = await tempArchive();
  const [down, well, added] = [await receiver(), await receiver(), await receiver()];
  down.usual = { status: 503 };
  const channels = [down.webhook("down"), well.webhook("well")];
  const other = { queues: { "b.dlq": { messages: 1 } } };
  const first = await run(archive, channels);
  await first.see({ queues: { ...depth(2).queues, ...other.queues } }, 2);
  await first.see(other, 1);
  await until(() => well.requests.length === 3);
  await first.alerts.close();

  down.usual = { status: 200 };
  down.requests.length = 0;
  const second = await run(archive, [...channels, added.webhook("added")]);
  await second.see(other, 1);
  await second.see({}, 0);
  await until(() => [down, well, added].every((hook) => hook.told().includes("resolved open b.dlq")));
  for (const hook of [down, well]) {
    expect(hook.told().filter((line) => line.endsWith("a.dlq"))).toEqual([FIRING, RESOLVED]);
    expect(hook.told().filter((line) => line.endsWith("b.dlq"))).toEqual(added.told());
  }
  expect(added.told()).toEqual(["firing open b.dlq", "resolved open b.dlq"]);
});

test("a restart in a storm pages nobody again", async () => {
  const [archive, hook] = [await tempArchive(), await receiver()];
  const first = await run(archive, [hook.webhook()]);
  await first.see({ queues: manyDlqs(1000, 10) }, 1001);
  await until(() => hook.requests.length === 6);
  await first.alerts.close();
  const second = await run(archive, [hook.webhook()]);
  await second.see({ queues: manyDlqs(1001, 10) }, 1002);
  await second.alerts.close();
  expect(second.alerts.channels()).toMatchObject([{ pending: 0, sent: 0 }]);
  expect(hook.requests).toHaveLength(6);
});

test("an outage of the archive is sent without it, and stored afterwards", async () => {
  const [archive, hook] = [breakable(await tempArchive()), await receiver()];
  const { alerts, see } = await run(archive, [hook.webhook()]);
  archive.broken = true;
  await see({ ...depth(1), down: ["archive"] }, 2);
  await until(() => hook.requests.length === 2);
  archive.broken = false;
  await see(depth(1), 1);
  await until(() => hook.requests.length === 3);
  expect(hook.told()).toEqual([FIRING, "firing archiveUnreachable", "resolved archiveUnreachable"]);
  expect((await alerts.history({ limit: 10 })).alerts).toHaveLength(2);
});

test("a start without the archive reports that, and does not repeat what it cannot look up", async () => {
  const [archive, hook] = [breakable(await tempArchive()), await receiver()];
  const first = await run(archive, [hook.webhook()]);
  await first.see(depth(1), 1);
  await until(() => hook.requests.length === 1);
  await first.alerts.close();
  archive.broken = true;
  const second = await run(archive, [hook.webhook()]);
  await second.see({ ...depth(1), down: ["archive"] }, 1);
  archive.broken = false;
  await second.see(depth(0), 0);
  await until(() => hook.requests.length === 4);
  expect(hook.told()).toEqual([FIRING, "firing archiveUnreachable", RESOLVED, "resolved archiveUnreachable"]);
});

test("a channel gets nothing below its severity", async () => {
  const hook = await receiver();
  const { see } = await run(await tempArchive(), [{ ...hook.webhook(), minSeverity: "critical" }]);
  await see(depth(1), 1);
  await see({ down: ["archive"] }, 2);
  await until(() => hook.requests.length > 0);
  expect(hook.told()).toEqual(["firing archiveUnreachable"]);
});

test("the history is paged, and pruned only of what is finished", async () => {
  const archive = await tempArchive();
  const row = (content: string, endedAt: number | null, undelivered = false) => {
    return { id: crypto.randomUUID(), startedAt: 1, endedAt, undelivered, content };
  };
  const now = Date.now();
  await saveAlerts(archive, [row("old", 2), row("firing", null), row("undelivered", 2, true), row("recent", now)]);
  await pruneAlerts(archive, now);
  const first = await listAlerts(archive, 2, undefined);
  const second = await listAlerts(archive, 2, first.cursor ?? "");
  expect([...first.contents, ...second.contents].sort()).toEqual(["firing", "recent", "undelivered"]);
  expect(second.cursor).toBeNull();
  await expect(listAlerts(archive, 2, "1; --")).rejects.toMatchObject({ code: "INVALID_INPUT" });
});
