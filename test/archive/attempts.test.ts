import { expect, onTestFinished, test } from "vitest";
import { listStops, readAttempts } from "../../src/archive/attempts.js";
import type { Archive } from "../../src/archive/database.js";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { Archiver } from "../../src/operations/archiver/archiver.js";
import { resumeStops } from "../../src/operations/archiver/attempts.js";
import { returnsOf } from "../../src/queue/delivery-count.js";
import type { BrokerAccess } from "../../src/queue/session.js";
import { receiver } from "../alerts/fixtures.js";
import { managed, QUORUM } from "../operations/fixtures.js";
import { service } from "../server/service.js";
import { newDatabase } from "../support/postgres.js";
import { proxy } from "../support/proxy.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { fill, letters, messageIds, numbered, opened } from "./support.js";

const MIB = 2 ** 20;
const SMALL = numbered(49);
const ALL = ["large", ...SMALL].sort();

const placeOf = (v: Vhost) => ({ vhost: v.name, queue: "dlq" });
const sortedIds = async (archive: Archive, v: Vhost) => (await messageIds(archive, "open", placeOf(v))).sort();
const countOf = async ({ db }: Archive, v: Vhost) =>
  (await readAttempts(db, { ...placeOf(v), reader: "archiver" })).count;

/** A quorum DLQ, and a link to it that breaks after 1 MiB. */
async function brokenLink(limit = 20) {
  const v = await vhost();
  await v.ch.assertQueue("dlq", { arguments: { ...QUORUM, "x-delivery-limit": limit } });
  const line = await proxy(v.url);
  line.breakAfter(MIB);
  return { v, line };
}

async function fillWithLargeHead(v: Vhost) {
  await fill(v, "dlq", ["large"], { bytes: 2 * MIB });
  await fill(v, "dlq", SMALL);
}

function started(archive: Archive, broker: BrokerAccess) {
  const archiver = new Archiver(archive, broker, "dlq");
  onTestFinished(() => archiver.close());
  archiver.start();
  return archiver;
}

async function resumeAndExpectAll(archive: Archive, v: Vhost) {
  const ids = (await listStops(archive)).map(({ id }) => id);
  await resumeStops(archive, ids, { name: "ann", role: "operator" }, () => true);
  await until(async () => (await sortedIds(archive, v)).length >= ALL.length);
  expect(await sortedIds(archive, v)).toEqual(ALL);
}

test("a link that keeps breaking stops the service's archiver with an alert, until an operator resumes it", async () => {
  const [{ v, line }, hook] = await Promise.all([brokenLink(10), receiver()]);
  await fillWithLargeHead(v);
  const { db, operator, viewer, nobody } = await service({
    url: line.url,
    managementUrl: v.managementUrl,
    vhosts: [{ archive: ["dlq"] }],
    alerts: { channels: [hook.webhook()], resolveAfter: "0s" },
  });
  await until(() => hook.told().includes("firing readingStopped dlq"));
  await until(async () => (await viewer.get("/api/queues")).queues[0].archiver.state === "stopped");
  const { stops } = await viewer.get("/api/queues");
  expect(stops).toMatchObject([{ ...placeOf(v), reader: "archiver", attempts: 3 }]);
  expect(await nobody.get("/metrics")).toMatch(/^lazaret_reading_stops\S+ 1$.*^lazaret_archivers_waiting\S+ 1$/ms);
  const archive = await opened(db);
  const messageCount = ALL.length - (await sortedIds(archive, v)).length;
  expect(await v.ch.checkQueue("dlq")).toMatchObject({ messageCount, consumerCount: 0 });

  line.breakAfter(Infinity);
  const path = `/api/stops/${stops[0].id}/resume`;
  const answers = [
    await viewer.call("POST", path),
    await operator.call("POST", path),
    await operator.call("POST", path),
  ];
  expect(answers.map(({ status }) => status)).toEqual([403, 200, 404]);
  await resumeAndExpectAll(archive, v);
  const small = (await letters(archive, "open", placeOf(v))).filter(({ message }) => message.body.length < MIB);
  expect(Math.max(...small.map(({ message }) => returnsOf(message)))).toBe(1);
  await until(() => hook.told().includes("resolved readingStopped dlq"));
  expect((await viewer.get("/api/actions")).actions).toMatchObject([
    { kind: "resume-reading", actor: "the-operator", queue: "dlq" },
    { kind: "stop-reading", actor: "lazaret", queue: "dlq" },
  ]);
});

slowTest("three instances on one broken link share the count of a default queue", async () => {
  const [{ v, line }, db] = await Promise.all([brokenLink(), newDatabase()]);
  const archives = [await opened(db), await opened(db), await opened(db)];
  const archivers = archives.map((archive) => started(archive, managed(v, line.url)));
  await until(() => archivers.every((archiver) => archiver.status().state === "consuming"));
  await fillWithLargeHead(v);
  await until(() => archivers.every((archiver) => archiver.status().state === "stopped"));
  expect(await listStops(archives[0])).toMatchObject([{ attempts: 5 }]);
  line.breakAfter(Infinity);
  await resumeAndExpectAll(archives[0], v);
});

test("with a limit of 1, a lost link to an empty queue stops nothing, and one failed attempt does", async () => {
  const [{ v, line }, archive] = await Promise.all([brokenLink(1), opened()]);
  const archiver = started(archive, managed(v, line.url));
  await fill(v, "dlq", SMALL);
  await until(async () => archiver.status().archived === SMALL.length && (await countOf(archive, v)) === 0);
  line.cut();
  await until(() => line.accepted() >= 4 && archiver.status().state === "consuming");
  expect(await countOf(archive, v)).toBe(0);

  await fill(v, "dlq", ["large"], { bytes: 2 * MIB });
  await until(() => archiver.status().state === "stopped");
  line.breakAfter(Infinity);
  await resumeAndExpectAll(archive, v);
});

test("outages of an idle archiver, a refused consumer and a shutdown do not add up to a stop", async () => {
  const [{ v, line }, archive] = await Promise.all([brokenLink(), opened()]);
  const archiver = started(archive, { url: line.url });
  for (let cuts = 0; cuts < 3; cuts++) {
    await until(() => line.accepted() >= 2 * (cuts + 1) && archiver.status().state === "consuming");
    line.cut();
  }
  await fill(v, "dlq", ["a"]);
  await until(() => archiver.status().archived === 1);
  await archiver.close();
  expect(await countOf(archive, v)).toBe(0);

  await fill(v, "dlq", ["b"]);
  const url = await v.user({ read: "^(?!dlq$)" });
  await expect(archiveQueue(archive, { url }, "dlq")).rejects.toMatchObject({ code: "ACCESS_REFUSED" });
  expect(await countOf(archive, v)).toBe(0);
});

test("a queue without a delivery limit is tried for as long as it takes", async () => {
  const [v, archive] = await Promise.all([vhost(), opened()]);
  await v.ch.assertQueue("dlq");
  await fillWithLargeHead(v);
  const line = await proxy(v.url);
  line.breakAfter(MIB);
  for (let runs = 0; runs < 6; runs++) {
    await expect(archiveQueue(archive, managed(v, line.url), "dlq")).rejects.toMatchObject({ code: "UNREACHABLE" });
  }
  await until(async () => (await v.depth("dlq")) === ALL.length);
  await archiveQueue(archive, managed(v), "dlq");
  expect(await sortedIds(archive, v)).toEqual(ALL);
});

test("looks that keep breaking off are refused, also after a restart, until they are resumed", async () => {
  const [{ v, line }, db] = await Promise.all([brokenLink(8), newDatabase()]);
  await fillWithLargeHead(v);
  const settings = { db, url: line.url, managementUrl: v.managementUrl, vhosts: [{ watch: ["dlq"] }] };
  const look = async ({ viewer }: Awaited<ReturnType<typeof service>>) => {
    await until(async () => (await v.depth("dlq")) === ALL.length);
    return (await viewer.call("POST", "/api/looks", { queue: "dlq" })).status;
  };
  const first = await service(settings);
  expect([await look(first), await look(first)]).toEqual([503, 503]);
  await first.close();
  const second = await service(settings);
  expect([await look(second), await look(second)]).toEqual([409, 409]);
  const { stops } = await second.viewer.get("/api/queues");
  expect(stops).toMatchObject([{ reader: "look", attempts: 2 }]);
  await second.close();

  line.breakAfter(Infinity);
  const third = await service(settings, { resume: { ids: [stops[0].id], actor: { name: "ann", role: "operator" } } });
  expect([await look(third), await look(third)]).toEqual([201, 201]);
  expect((await v.drain("dlq")).map(({ properties }) => properties.messageId).sort()).toEqual(ALL);
});
