import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { receiver } from "../alerts/fixtures.js";
import { failed, fill, message, messageIds, numbered, opened, store } from "../archive/support.js";
import { caller, TOKENS } from "../server/service.js";
import { startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { ledger } from "../support/ledger.js";
import { ownPostgres, query } from "../support/postgres.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const LONG_MS = 180_000;

/** A database of the test's own, and `serve` processes that all drain "orders.dlq" into it. */
async function scene(count: number) {
  const [v, postgres, hook] = await Promise.all([vhost(), ownPostgres(), receiver()]);
  await v.ch.assertQueue("orders");
  await v.ch.assertQueue("orders.dlq", { arguments: { "x-queue-type": "quorum", "x-delivery-limit": 20 } });
  const config = join(tempFolder(), "lazaret.yaml");
  const alerts = { channels: [hook.webhook()], resolveAfter: "0s" };
  const vhosts = [{ name: v.name, archive: ["orders.dlq"] }];
  writeFileSync(config, JSON.stringify({ db: postgres.url, port: 0, pollInterval: "500ms", vhosts, alerts }));
  async function serve() {
    const started = startCli(["serve", "--config", config, "--json"], {
      ...v,
      env: { LAZARET_TOKEN: TOKENS.operator },
    });
    const { url } = await until(() => JSON.parse(started.stdout), "a service to listen", LONG_MS);
    const kill = () => started.child.kill("SIGKILL") && started.done;
    return Object.assign(started, { kill, api: caller(url, TOKENS.operator) });
  }
  const instances = await Promise.all(Array.from({ length: count }, serve));
  // Only one of them consumes, since the queue has a delivery limit.
  await until(() => instances.every(({ stderr }) => stderr.includes("The archiver is consuming")));
  const stored = async () => (await query(postgres.url, "select message_id from letters")).map((row) => row.message_id);
  const storedCount = async () => Number((await query(postgres.url, "select count(*) from letters"))[0].count);
  return { v, postgres, hook, instances, stored, storedCount };
}

function countOf(sent: string[], arrived: string[]) {
  const counted = ledger(sent);
  for (const id of arrived) counted.seen(id);
  return { lost: counted.lost().length, doubled: arrived.length - new Set(arrived).size };
}

test("a commit survives a crash of a server whose default is not to wait for the disk", async () => {
  const postgres = await ownPostgres();
  const archive = await opened(postgres.url);
  for (const id of numbered(20)) await store(archive, [message(id, { headers: failed("Boom") })]);
  await postgres.halt();
  await expect(messageIds(archive)).rejects.toMatchObject({ code: "UNREACHABLE" });
  await postgres.start();
  expect(await messageIds(archive)).toEqual(numbered(20));
});

test("three instances archive through a kill, a crash of the database and a restart", async () => {
  const { v, postgres, hook, instances, stored, storedCount } = await scene(3);
  const sent: string[] = [];
  const faults = [
    () => instances.find(({ stderr }) => stderr.includes("This instance sends the alerts")).kill(),
    () => postgres.halt("immediate").then(postgres.start),
    () => postgres.halt("fast").then(postgres.start),
  ];
  for (const [round, fault] of faults.entries()) {
    const [before, ids] = [sent.length, numbered(8000, `${round}.`)];
    sent.push(...ids);
    const filled = fill(v, "orders.dlq", ids, { bytes: 1024 });
    await until(async () => (await storedCount()) > before + 500, "archiving to be under way", LONG_MS);
    await fault();
    const atFault = await storedCount();
    await filled;
    await until(async () => new Set(await stored()).size === sent.length, "all to be archived", LONG_MS);
    console.log(`Fault ${round + 1} came with ${sent.length - atFault} messages to go`);
    await until(() => hook.requests.length > 0);
  }
  for (const { child } of instances) child.kill("SIGTERM");
  await Promise.all(instances.map(({ done }) => done));
  const { lost, doubled } = countOf(sent, await stored());
  console.log(`Archived ${sent.length}: ${lost} lost, ${doubled} doubled`);
  expect([lost, await v.depth("orders.dlq")]).toEqual([0, 0]);
  const [{ open }] = await query(postgres.url, "select sum(open)::int as open from letter_groups");
  expect(open).toBe(sent.length + doubled);
  expect(new Set(hook.requests.map(({ headers }) => headers["webhook-id"])).size).toBe(1);
  expect(instances.map(({ stderr }) => stderr).join()).not.toContain(new URL(postgres.url).password);
});

test("a replay is steered through any instance, and outlasts its worker and the database", async () => {
  const { v, postgres, instances, storedCount } = await scene(3);
  const sent = numbered(3000);
  await fill(v, "orders.dlq", sent);
  await until(async () => (await storedCount()) === sent.length);
  const worker = async () => {
    const [{ owner }] = await query(postgres.url, "select owner from jobs");
    return instances.find(({ child }) => owner?.startsWith(`${child.pid} `));
  };
  const bystander = async () => {
    const working = await worker();
    return instances.find((instance) => instance !== working && instance.child.signalCode === null).api;
  };
  const request = { queue: "orders.dlq", from: "archive", selection: { all: true } };
  const { id } = await instances[0].api.post("/api/jobs", request);
  const job = async () => (await bystander()).get(`/api/jobs/${id}`);
  const reaches = (done: number) => until(async () => (await job()).progress.done >= done, `${done} sent`, LONG_MS);
  await until(async () => (await job()).state === "planned");
  await instances[1].api.post(`/api/jobs/${id}/start`, { canary: false, rate: 300 });
  await reaches(200);
  await (await bystander()).post(`/api/jobs/${id}/pause`);
  await until(async () => (await worker()) === undefined);
  expect(await job()).toMatchObject({ state: "paused", progress: { done: await v.depth("orders") } });
  await instances[2].api.post(`/api/jobs/${id}/resume`);
  await reaches(900);
  await (await worker()).kill();
  await reaches(1600);
  await postgres.halt();
  await postgres.start();
  await until(async () => (await job()).state === "done", "the job to end", LONG_MS);

  expect((await job()).report).toMatchObject({ selected: sent.length, replayed: sent.length });
  const arrived = (await v.drain("orders")).map(({ properties }) => properties.messageId);
  const { lost, doubled } = countOf(sent, arrived);
  console.log(`Replayed ${sent.length}: ${lost} lost, ${doubled} doubled`);
  expect(lost).toBe(0);
  expect(await query(postgres.url, "select distinct state from letters")).toEqual([{ state: "replayed" }]);
});
