import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { connect } from "amqplib";
import { expect, test } from "vitest";
import { defineQueue, PermanentError } from "../../src/index.js";
import { parked } from "../server/letters.js";
import { service } from "../server/service.js";
import { sharedBroker } from "../support/broker.js";
import { cli } from "../support/cli.js";
import { client, fill, ids, take } from "../support/client.js";
import { tempFolder } from "../support/folder.js";
import { ledger } from "../support/ledger.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { permissionToCheck } from "../support/versions.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { grants } from "./manual.js";

const GRANTS = grants(sharedBroker().version);
const ORDERS = { name: "orders", bindings: [{ exchange: "shop", routingKey: "order.*" }], retry: { delays: ["50ms"] } };

/** Runs commands as one of the manual's users. Each must succeed without a warning, which is how a fallback shows. */
async function commandsOf(v: Vhost, user: string) {
  const options = { url: await v.user(GRANTS[user]), managementUrl: v.managementUrl, cwd: tempFolder() };
  return async (...args: string[]) => {
    const { code, json, stdout, stderr } = await cli([...args, "--json"], options);
    expect(code, `${args.join(" ")}\n${stdout}${stderr}`).toBe(0);
    expect(`${stderr}${JSON.stringify(json.warnings ?? [])}`).not.toMatch(/warning|refused|permission/i);
    return json;
  };
}

/** A DLQ that is unsafe to read without tail copies. */
async function limitedDlq(v: Vhost, messageIds: string[]) {
  await v.ch.assertQueue("orders.dlq", { arguments: { "x-queue-type": "quorum", "x-delivery-limit": 2 } });
  for (const messageId of messageIds)
    v.ch.sendToQueue("orders.dlq", Buffer.from("{}"), { messageId, headers: parked() });
  await v.ch.waitForConfirms();
}

test.each([
  ["owner", "declare"],
  ["consumer", "existing"],
] as const)(
  "%s retries, isolates, parks and reports canaries; publisher and service feed it",
  async (user, topology) => {
    const v = await vhost();
    if (topology === "existing") {
      const file = join(tempFolder(), "queues.json");
      writeFileSync(file, JSON.stringify({ queues: [ORDERS] }));
      await (await commandsOf(v, "owner"))("apply", file);
    }
    const book = ledger(["good", "flaky", "doomed", "suspect"]);
    const publisher = await client(await v.user(GRANTS.publisher));
    const first = await client(await v.user(GRANTS[user]));
    const failing = await first.consume(
      defineQueue(ORDERS),
      ({ body: { id } }, { attempt }) => {
        if (id === "doomed") throw new PermanentError("no");
        if (id === "flaky" && attempt === 1) throw new Error("not yet");
        book.seen(id);
      },
      { topology },
    );
    for (const id of ["good", "flaky", "doomed"]) {
      await publisher.publish({ exchange: "shop", routingKey: "order.created", body: { id } });
    }
    await until(() => book.count("good") && book.count("flaky") && first.seen.parked.length === 1);
    await failing.close();

    await fill(v, "orders.suspect", ["suspect"]);
    const keys = {};
    await first.consume(
      defineQueue(ORDERS),
      ({ body: { id }, routingKey }) => {
        keys[id] = routingKey;
        book.seen(id);
      },
      { topology },
    );
    await until(() => book.count("suspect"));
    const replayed = await (await commandsOf(v, "service"))("replay", "orders.dlq", "--canary", "--yes");
    expect(replayed).toMatchObject({ replayed: 1, canary: "succeeded" });
    expect([book.lost(), book.duplicated(), keys.doomed]).toEqual([[], [], "order.created"]);
    expect([first.seen.error, first.health().status]).toEqual([[], "green"]);
  },
);

slowTest("keeper looks past the delivery limit, exports, discards, imports and archives", async () => {
  const v = await vhost();
  await limitedDlq(v, ids(3));
  const run = await commandsOf(v, "keeper");
  expect((await run("peek", "orders.dlq")).messages).toHaveLength(3);
  await run("export", "orders.dlq", "--out", "copy.ndjson");
  await run("discard", "orders.dlq", "--out", "gone.ndjson", "--yes");
  expect(await v.depth("orders.dlq")).toBe(0);
  await run("import", "gone.ndjson", "--yes");
  expect(await run("archive", "orders.dlq", "--db", "a.db")).toMatchObject({ archived: 3 });
});

test("service watches, archives, audits and runs a job with a canary", async () => {
  const v = await vhost();
  await limitedDlq(v, ids(3));
  await v.ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: "orders.dlq" });
  const book = ledger(ids(3));
  const consumer = await client(await v.user(GRANTS.consumer));
  const orders = defineQueue({ name: "orders", deadLetter: { queue: "orders.dlq" } });
  await consumer.consume(orders, ({ properties }) => book.seen(properties.messageId), { topology: "existing" });
  const url = await v.user(GRANTS.service);
  const { operator, log } = await service({
    url,
    managementUrl: v.managementUrl,
    vhosts: [{ archive: ["orders.dlq"] }],
  });
  await until(() => operator.get("/readyz"));
  await until(async () => (await operator.get("/api/messages", { queue: "orders.dlq" })).messages.length === 3);
  expect(await operator.get("/api/audit")).toHaveProperty("findings");

  const job = `/api/jobs/${(await operator.post("/api/jobs", { queue: "orders.dlq", selection: { all: true } })).id}`;
  await until(async () => (await operator.get(job)).state === "planned");
  await operator.post(`${job}/start`, { canary: true });
  await until(async () => (await operator.get(job)).state === "done");
  expect((await operator.get(job)).report).toMatchObject({ replayed: 3, canary: "succeeded", warnings: [] });
  await until(() => book.lost().length === 0);
  expect(log.filter((line) => /refused|permission/i.test(line))).toEqual([]);
});

slowTest("protector adds a DLQ, prober proves it, and auditor sees it", async () => {
  const v = await vhost();
  await v.ch.assertQueue("orders");
  await (await commandsOf(v, "protector"))("protect", "orders", "--yes");
  const [prober, auditor] = await Promise.all([commandsOf(v, "prober"), commandsOf(v, "auditor")]);
  const [probe, ls, audit, runbook] = await Promise.all([
    prober("probe", "orders", "--yes"),
    ...["ls", "audit", "runbook"].map((command) => auditor(command)),
  ]);
  expect(probe.verdict).toBe("arrived");
  expect(audit.findings.filter(({ severity }) => severity === "error")).toEqual([]);
  for (const answer of [ls, runbook]) expect(JSON.stringify(answer)).toContain("orders.dlq");
});

test("no user reads or deletes a neighbour's queue, and only owner could delete its own", async () => {
  const v = await vhost();
  for (const queue of ["orders", "orders-eu", "payments.dlq"]) await v.ch.assertQueue(queue);
  await fill(v, "payments.dlq", ["theirs"]);
  const mayDelete = permissionToCheck(v.version) === "configure" ? ["owner", "consumer", "service"] : ["owner"];
  const tries = Object.entries(GRANTS).map(async ([user, grant]) => {
    const connection = await connect(await v.user(grant), { noDelay: true });
    const open = async () => (await connection.createChannel()).on("error", () => {});
    for (const queue of ["orders-eu", "payments.dlq"]) {
      await expect((await open()).get(queue), user).rejects.toThrow(/ACCESS.REFUSED/);
      await expect((await open()).deleteQueue(queue), user).rejects.toThrow(/ACCESS.REFUSED/);
    }
    if (!mayDelete.includes(user)) {
      await expect((await open()).deleteQueue("orders"), user).rejects.toThrow(/ACCESS.REFUSED/);
    }
    await connection.close();
  });
  await Promise.all(tries);
  expect(tries).toHaveLength(8);
  expect((await take(v, "payments.dlq", 1))[0].properties.messageId).toBe("theirs");
});
