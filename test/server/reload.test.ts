import { once } from "node:events";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { parked } from "./letters.js";
import { caller, TOKENS } from "./service.js";

const operator = { name: "op", role: "operator", token: TOKENS.operator };
const viewer = { name: "view", role: "viewer", token: TOKENS.viewer };

async function serve(v, settings) {
  const folder = tempFolder();
  const file = join(folder, "lazaret.yaml");
  const base = { db: "archive.db", port: 0, pollInterval: "200ms", tokens: [operator, viewer], ...settings };
  const write = (change = {}) => {
    writeFileSync(`${file}.new`, typeof change === "string" ? change : JSON.stringify({ ...base, ...change }));
    renameSync(`${file}.new`, file);
  };
  write();
  const run = startCli(["serve", "--config", file], { url: v.url, managementUrl: v.managementUrl });
  const lines = (text) => run.stderr.split("\n").filter((line) => line.includes(text));
  const address = async () => (await until(() => /Listening on (\S+)\n/.exec(run.stdout)))[1];
  /** Gives the log's line about the outcome. */
  async function reload(change?) {
    const before = lines("eloaded").length;
    write(change);
    run.child.kill("SIGHUP");
    return until(() => lines("eloaded")[before]);
  }
  return { run, lines, address, reload, db: join(folder, "archive.db") };
}

async function park(v, queue, ids) {
  for (const messageId of ids) {
    v.ch.sendToQueue(queue, Buffer.from(messageId), { messageId, persistent: true, headers: parked("no total") });
  }
  await v.ch.waitForConfirms();
}

async function webhook() {
  const events = [];
  const server = createServer(async (request, response) => {
    events.push(Buffer.concat(await request.toArray()).toString());
    response.end();
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return { port: server.address().port, events };
}

test("patterns follow the queues, and a bad config leaves the old one running", { timeout: 90_000 }, async () => {
  const v = await vhost();
  await v.ch.assertQueue("jobs");
  await v.ch.assertQueue("later", { deadLetterExchange: "", deadLetterRoutingKey: "jobs", messageTtl: 1 });
  await park(v, "later", ["work"]);
  const { run, lines, address, reload } = await serve(v, { vhosts: [{ archive: ["*"] }] });
  const url = await address();
  const api = caller(url, TOKENS.operator);
  await v.ch.assertQueue("a.dlq");
  await park(v, "a.dlq", ["a"]);
  await until(async () => (await api.get("/api/queues")).queues.some((one) => one.archived && one.inArchive === 1));
  expect((await api.get("/api/queues")).queues.filter((one) => one.archived)).toMatchObject([{ name: "a.dlq" }]);

  const taken = await webhook();
  const bad = [
    ["vhosts: [", "not valid YAML"],
    ["", "is empty"],
    [{ replayRules: [{ name: "r", queues: ["a.dlq"], where: "((", delays: ["1m"] }] }, "replayRules[0]"],
    [{ bodies: [{ queues: ["*"], avro: { file: "missing.avsc" } }] }, "missing.avsc"],
    [{ port: taken.port }, "Cannot listen"],
    [{ db: "lazaret.yaml" }, "lazaret.yaml"],
  ];
  for (const [change, cause] of bad) {
    const line = await reload(typeof change === "string" ? change : { ...change, tokens: [viewer] });
    expect(line).toContain("not reloaded");
    expect(line).toContain(cause);
    await api.get("/api/queues");
  }
  expect(await reload({ db: "other.db", pathPrefix: "/dlq" })).toContain("Reloaded");
  expect(lines("only at a restart: db")).toHaveLength(1);
  expect((await api.get("/dlq/api/queues")).queues[0]).toMatchObject({ name: "a.dlq", inArchive: 1, archived: true });

  await v.ch.deleteQueue("a.dlq");
  await until(() => lines("lets go").length === 1);
  await api.get("/dlq/readyz");
  expect(lines('"queue":"jobs"')).toHaveLength(1);
  expect(await v.depth("jobs")).toBe(1);
  run.child.kill("SIGHUP");
  run.child.kill("SIGTERM");
  expect((await run.done).code).toBe(0);
});

slowTest(
  "reloads under traffic lose no message, request, job or session, and repeat no alert",
  { timeout: 150_000 },
  async () => {
    const v = await vhost();
    await v.ch.assertQueue("orders");
    await v.ch.assertQueue("orders.dlq");
    await v.ch.assertQueue("busy.dlq", { arguments: { "x-queue-type": "quorum" } });
    const toReplay = Array.from({ length: 200 }, (_, n) => `r${n}`);
    await park(v, "orders.dlq", toReplay);
    await park(v, "busy.dlq", ["first"]);
    const hook = await webhook();
    const channels = [{ type: "webhook", url: `http://127.0.0.1:${hook.port}/`, secret: "A".repeat(44) }];
    const { run, lines, address, reload, db } = await serve(v, {
      vhosts: [{ archive: ["*.dlq"] }],
      alerts: { channels },
    });
    // The archive is created early in the start.
    await until(() => existsSync(db));
    run.child.kill("SIGHUP");
    const url = await address();
    const api = caller(url, TOKENS.operator);
    const held = async (name) => (await api.get("/api/queues")).queues.find((one) => one.name === name).inArchive;
    await until(async () => (await held("orders.dlq")) === 200 && (await held("busy.dlq")) === 1);
    await until(() => hook.events.some((text) => text.includes("busy.dlq")));
    await until(() => api.get("/readyz"));
    const cookie = (await api.call("POST", "/api/session")).headers["set-cookie"][0].split(";")[0];

    const handled = [];
    await v.ch.consume("orders", (message) => message && handled.push(message.properties.messageId), { noAck: true });
    const { id } = await api.post("/api/jobs", { queue: "orders.dlq", selection: { all: true }, canary: false });
    const isIn = (state) => until(async () => (await api.get(`/api/jobs/${id}`)).state === state);
    await isIn("planned");
    const follow = () =>
      fetch(`${url}/api/jobs/${id}/events`, { headers: { authorization: `Bearer ${TOKENS.viewer}` } });
    const stream = await follow();
    expect(stream.status).toBe(200);
    await reload({ tokens: [operator] });
    await stream.text().catch(() => {});
    expect((await follow()).status).toBe(401);

    await api.post(`/api/jobs/${id}/start`, { rate: 40 });
    const sent = ["first"];
    const statuses = new Set();
    let isOver = false;
    const traffic = (async () => {
      while (!isOver) {
        const ids = Array.from({ length: 10 }, (_, n) => `b${sent.length + n}`);
        sent.push(...ids);
        await park(v, "busy.dlq", ids);
        for (const path of ["/api/queues", "/readyz"])
          statuses.add((await caller(url).call("GET", path, undefined, { cookie })).status);
      }
    })();
    for (let round = 1; round <= 8; round++) {
      await until(() => handled.length >= round * 15);
      await reload();
      for (let n = 0; n < round % 4; n++) run.child.kill("SIGHUP");
    }
    await isIn("done");
    isOver = true;
    await traffic;
    await until(async () => (await held("busy.dlq")) >= sent.length);
    expect([...statuses]).toEqual([200]);
    expect(handled.toSorted()).toEqual(toReplay.toSorted());
    const started = lines('"Alert: ').length;
    expect(hook.events.length).toBeLessThanOrEqual(started + lines('"Resolved: ').length);
    const alerts = (await api.get("/api/alerts")).alerts.map(({ rule, queue, group }) => `${rule} ${queue} ${group}`);
    expect(new Set(alerts).size).toBe(started);
    run.child.kill("SIGHUP");
    run.child.kill("SIGTERM");
    expect((await run.done).code).toBe(0);

    const archive = await openArchive(db);
    onTestFinished(() => archive.close());
    const rows = await archive.db.selectFrom("letters").select("message_id").where("queue", "=", "busy.dlq").execute();
    expect(rows.map((row) => row.message_id).sort()).toEqual(sent.sort());
    expect(await v.depth("busy.dlq")).toBe(0);
  },
);

slowTest("a pattern archives 300 queues, through a reload", { timeout: 240_000 }, async () => {
  const v = await vhost();
  const names = Array.from({ length: 300 }, (_, n) => `q${n}.dlq`);
  for (const name of names) await v.ch.assertQueue(name);
  const { run, lines, address, reload } = await serve(v, { vhosts: [{ archive: ["*.dlq"] }], pollInterval: "2s" });
  const api = caller(await address(), TOKENS.operator);
  for (const round of [1, 2]) {
    await Promise.all(names.map((name) => park(v, name, [`${name} ${round}`])));
    await until(() => lines("is consuming").length >= round * 300, "the archivers", 100_000);
    await until(
      async () => (await api.get("/api/queues")).queues.filter((one) => one.inArchive === round).length === 300,
    );
    if (round === 1) await reload();
  }
  expect(lines("Not archiving")).toEqual([]);
  run.child.kill("SIGTERM");
  expect((await run.done).code).toBe(0);
});
