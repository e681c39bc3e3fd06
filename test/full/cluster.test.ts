import { writeFileSync } from "node:fs";
import { loadavg } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import type { Broker } from "../../src/demo/broker/broker.js";
import { defineQueue, PermanentError } from "../../src/index.js";
import { parked } from "../server/letters.js";
import { caller, TOKENS } from "../server/service.js";
import { startChosenBroker } from "../support/chosen-broker.js";
import { type CliOptions, cli, startCli } from "../support/cli.js";
import { client, fill, ids } from "../support/client.js";
import { tempFolder } from "../support/folder.js";
import { ledger } from "../support/ledger.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

/** A quorum queue declared just before a `kill -9` can come back unusable, and nothing shows when that risk is over. */
const SETTLE_MS = 6000;
/** The broker tries a dead letter again after three minutes if its target did not answer. */
const PATIENCE_MS = 240_000;

/** Each replay outlasts the faults at this rate, and is then finished at full speed. */
const RATE = 20;
const BACKLOG = 6000;
/** More than a part can have in hand at that rate. */
const NEW_WORK = 30;

const nodes: Broker[] = [];
beforeAll(async () => {
  while (nodes.length < 3) nodes.push(await startChosenBroker({ joins: nodes[0] }));
});
afterAll(() => Promise.all(nodes.map((node) => node.stop())));

/** The addresses of a vhost on every node, with `first` first. */
function addresses(vhostName: string, first: Broker) {
  const inOrder = [first, ...nodes.filter((node) => node !== first)];
  const urls = inOrder.map(({ url }) => `${url}/${vhostName}`);
  const all = { url: urls.join(","), managementUrl: inOrder.map(({ managementUrl }) => managementUrl).join(",") };
  return { urls, all };
}

/** A vhost whose queues get their leaders on `home`. */
async function vhostOn(home: Broker) {
  const v = await vhost(home);
  return { v, ...addresses(v.name, home) };
}

/** Replays `queue` slowly as a person would: when the command ends early, they run it again. */
function replayByHand(queue: string, options: CliOptions) {
  const command = ["replay", queue, "--yes"];
  const early: { code: number | null; said: string }[] = [];
  let isOver = false;
  let run: ReturnType<typeof startCli>;
  const running = (async () => {
    while (!isOver) {
      run = startCli([...command, "--rate", String(RATE)], options);
      const { code, stdout, stderr } = await run.done;
      if (!isOver) early.push({ code, said: stdout + stderr });
    }
  })();
  async function stop() {
    isOver = true;
    run.child.kill("SIGINT");
    await running;
  }
  onTestFinished(stop);
  return { early, finish: () => stop().then(() => cli(command, options)) };
}

test("a consumer, the archiver and replays lose nothing to a killed leader and a rolling restart", async () => {
  const { v, urls, all } = await vhostOn(nodes[0]);
  /** Replayed by a job, by a command on the leader's node, and by a command on another node. */
  const replays = ["job", "near", "far"];
  const books = {
    ...{ consumer: ledger(), archiver: ledger() },
    ...Object.fromEntries(replays.map((queue) => [queue, ledger(ids(BACKLOG))])),
  };
  const progress = Object.fromEntries(Object.keys(books).map((part) => [part, [] as number[]]));
  const note = (who, id) => {
    if (books[who].count(id) === 0) progress[who].push(performance.now());
    books[who].seen(id);
  };

  const c = await client(urls);
  await c.consume(defineQueue({ name: "orders", retry: { delays: ["200ms"] } }), ({ body: { id } }, { attempt }) => {
    if (id.startsWith("doomed")) throw new PermanentError("no");
    if (id.startsWith("flaky") && attempt === 1) throw new Error("not yet");
    note("consumer", id);
  });
  for (const name of replays) {
    await c.consume(defineQueue({ name, retry: { delays: [] } }), ({ body }) => note(name, body.id), { prefetch: 100 });
    const headers = parked("no", { "lazaret-queue": name, "lazaret-parked-in": `${name}.dlq` });
    for (const id of ids(BACKLOG)) {
      v.ch.sendToQueue(`${name}.dlq`, Buffer.from(JSON.stringify({ id })), {
        messageId: id,
        persistent: true,
        headers,
      });
    }
    await v.ch.waitForConfirms();
  }

  const config = join(tempFolder(), "lazaret.yaml");
  writeFileSync(config, JSON.stringify({ url: urls, db: "a.db", vhosts: [{ archive: ["orders.dlq", "job.dlq"] }] }));
  const serve = startCli(["serve", "--port", "0", "--config", config], {
    managementUrl: all.managementUrl,
    env: { LAZARET_TOKEN: TOKENS.operator },
  });
  const api = caller((await until(() => /Listening on (\S+)\n/.exec(serve.stdout)))[1], TOKENS.operator);
  const archive = await openArchive(join(dirname(config), "a.db"));
  onTestFinished(() => archive.close());
  const lettersOf = (queue) => archive.db.selectFrom("letters").select(["id", "message_id"]).where("queue", "=", queue);
  await until(async () => (await lettersOf("job.dlq").execute()).length === BACKLOG);
  const reaches = (job, state) => until(async () => (await api.get(job)).state === state, `${job} ${state}`, 90_000);
  async function startJob(options) {
    const job = `/api/jobs/${(await api.post("/api/jobs", { queue: "job.dlq", selection: { all: true } })).id}`;
    await reaches(job, "planned");
    await api.post(`${job}/start`, { canary: false, ...options });
    return job;
  }

  let publishing = true;
  let watching = true;
  const publisher = (async () => {
    for (let n = 0; publishing; n++) {
      const id = `${["good", "flaky", "doomed"][n % 3]}-${n}`;
      const sending = c.publish({ exchange: "", routingKey: "orders", body: { id }, messageId: id });
      // Only a confirmed message is owed.
      await sending.then(() => books[id.startsWith("doomed") ? "archiver" : "consumer"].sent(id)).catch(() => {});
      await sleep(10);
    }
  })();
  const watcher = (async () => {
    for (let last = 0; watching; await sleep(50)) {
      for (const row of await lettersOf("orders.dlq").where("id", ">", last).orderBy("id").execute()) {
        note("archiver", row.message_id);
        last = row.id;
      }
    }
  })();
  onTestFinished(async () => {
    publishing = watching = false;
    await Promise.all([publisher, watcher]);
  });
  await sleep(SETTLE_MS);
  const job = await startJob({ rate: RATE });
  const commands = {
    near: replayByHand("near.dlq", all),
    far: replayByHand("far.dlq", addresses(v.name, nodes[1]).all),
  };

  /** Waits until each part has done new work. */
  async function allGoOn() {
    const counts = () => Object.values(progress).map(({ length }) => length);
    const before = counts();
    await until(() => counts().every((count, n) => count > before[n] + NEW_WORK), "work", 90_000).catch(
      async (cause) => {
        const state = { before, now: counts(), health: c.health(), commands, job: await api.get(job) };
        throw new Error(`${JSON.stringify(state)}\n${serve.stderr}`, { cause });
      },
    );
  }
  const stalls = {};
  async function through(fault, cause) {
    const from = performance.now();
    await cause();
    await allGoOn();
    const longest = (times) => Math.max(...times.map((at, n) => (at > from ? at - Math.max(from, times[n - 1]) : 0)));
    stalls[fault] = {
      ...Object.fromEntries(Object.entries(progress).map(([who, times]) => [who, Math.round(longest(times))])),
      load: loadavg()[0],
    };
  }

  await allGoOn();
  for (const queue of ["orders", ...replays].flatMap((name) => [name, `${name}.dlq`])) {
    const { leader, members } = await v.api("GET", `/queues/${v.name}/${queue}`);
    expect([leader, members.length]).toEqual([nodes[0].node.name, 3]);
  }
  await through("none", allGoOn);
  await through("kill -9 of the leader", () => nodes[0].kill());
  const afterKill = { near: [...commands.near.early], far: [...commands.far.early] };
  await through("its return", () => nodes[0].restart());
  for (const n of [1, 2, 0]) await through(`restart of node ${n + 1}`, () => nodes[n].restart());

  publishing = false;
  await publisher;
  expect((await api.get(job)).state).toBe("running");
  await api.post(`${job}/cancel`);
  await reaches(job, "cancelled");
  const rest = await startJob({});
  const finished = await Promise.all(Object.values(commands).map(({ finish }) => finish()));
  await reaches(rest, "done");
  const lost = () => Object.entries(books).flatMap(([part, book]) => book.lost().map((id) => `${part} ${id}`));
  const endedAt = performance.now();
  await until(() => lost().length === 0, "every message", PATIENCE_MS).catch(() => {});
  console.log(`The last message took ${Math.round(performance.now() - endedAt)} ms more. Longest pauses, in ms:`);
  console.table(stalls);
  console.table(
    Object.entries(books).map(([part, book]) => ({
      ...{ part, arrived: progress[part].length },
      ...{ lost: book.lost().length, duplicated: book.duplicated().length, reruns: commands[part]?.early.length },
    })),
  );
  expect(lost()).toEqual([]);
  expect(books.archiver.unexpected().filter((id) => !id.startsWith("doomed"))).toEqual([]);

  const [slow, fast] = [(await api.get(job)).report, (await api.get(rest)).report];
  expect([slow.replayed + fast.replayed, slow.failed + fast.failed]).toEqual([BACKLOG, 0]);
  expect(finished.map(({ code }) => code)).toEqual([0, 0]);
  expect([afterKill.near.length, afterKill.far]).toEqual([1, []]);
  for (const early of [...commands.near.early, ...commands.far.early]) {
    expect(early).toEqual({ code: 3, said: expect.stringContaining("Run the replay again") });
  }
  await until(() => api.get("/readyz"));
  await until(() => c.health().status === "green");
  expect(c.seen.log.filter((line) => /was deleted/.test(line))).toEqual([]);
});

test("while a node is down, its classic queue is not taken for deleted, and a new quorum queue works", async () => {
  const { v, urls, all } = await vhostOn(nodes[2]);
  await v.ch.assertQueue("old.dlq");
  await fill(v, "old.dlq", ids(3));
  const c = await client(urls, { maxReconnectDelay: "500ms" });
  const book = ledger(["after", "during"]);
  await c.consume(defineQueue({ name: "local", type: "classic" }), ({ body }) => book.seen(body.id));
  await sleep(SETTLE_MS);
  await nodes[2].kill();
  const took = {};
  let since = performance.now();
  const lap = (what) => {
    took[what] = Math.round(performance.now() - since);
    since = performance.now();
  };

  const peek = () => cli(["peek", "old.dlq", "--json"], all);
  const down = await peek();
  lap("peek fails");
  expect(down.stdout).toMatch(/its node is down/);
  expect(down.code).toBe(3);
  await until(() => c.seen.error.some((error) => /its node is down/.test(error.message)));
  expect(c.health().status).toBe("red");
  expect((await cli(["ls"], all)).stderr).not.toMatch(/Cannot reach/);
  lap("ls");

  await c.consume(defineQueue({ name: "new", retry: { delays: ["100ms"] } }), ({ body }, { attempt }) => {
    if (attempt === 1) throw new Error("not yet");
    book.seen(body.id);
  });
  lap("a new queue is declared");
  await c.publish({ exchange: "", routingKey: "new", body: { id: "during" } });
  await until(() => book.count("during"));
  lap("its first retry");

  await nodes[2].restart();
  lap("the node boots");
  await until(() => c.health().status === "green");
  lap("its queue is consumed again");
  await c.publish({ exchange: "", routingKey: "local", body: { id: "after" } });
  await until(() => book.lost().length === 0);
  expect((await peek()).json.messages).toHaveLength(3);
  lap("peek succeeds");
  console.log("With a node down, in ms:", took);
});
