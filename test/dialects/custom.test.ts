import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openOperations } from "../../src/operations-api.js";
import { service } from "../server/service.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const queue = "pay.dlq";
const dialects = [
  { name: "acme", headers: { errorMessage: "x-error", failedQueue: "x-original-queue", attempts: "x-retry-count" } },
];

/** Three messages that a company's own consumer has moved to its DLQ. */
async function failed() {
  const v = await vhost();
  await v.ch.assertQueue(queue);
  await v.ch.assertQueue("pay");
  for (const [n, error] of ["card declined", "card declined", "bank is down"].entries()) {
    const headers = { "x-error": error, "x-original-queue": "pay", "x-retry-count": 5, tenant: "a" };
    v.ch.sendToQueue(queue, Buffer.from("{}"), { messageId: `m${n}`, headers });
  }
  await v.ch.waitForConfirms();
  const folder = tempFolder();
  const config = join(folder, "lazaret.yaml");
  writeFileSync(config, `url: \${NOT_SET}\ndialects: ${JSON.stringify(dialects)}\n`);
  return { v, folder, config };
}

async function expectReset(v, ids) {
  const arrived = (await v.drain("pay")).map(({ properties }) => properties);
  expect(arrived.map(({ messageId }) => messageId).sort()).toEqual(ids);
  for (const { headers } of arrived) {
    expect(Object.keys(headers).filter((name) => !name.startsWith("lazaret-"))).toEqual(["tenant"]);
  }
}

test("commands group, export and replay with --config", async () => {
  const { v, config } = await failed();
  const run = (...args) => cli([...args, queue, "--config", config], v);
  const { groups } = (await run("peek", "--json")).json;
  expect(groups).toMatchObject([{ count: 2, pattern: "card declined" }, { count: 1 }]);
  const { stdout } = await run("export", "--search", "bank");
  expect(JSON.parse(stdout)).toMatchObject({ dialect: "acme", failure: { failedQueue: "pay", attempts: 5 } });
  const { json } = await run("replay", "--yes", "--json", "--group", groups[0].id);
  expect(json).toMatchObject({ replayed: 2, resets: [{ dialect: "acme", count: 2 }] });
  await expectReset(v, ["m0", "m1"]);
});

test("a program replays and discards letters that were archived without the dialect", async () => {
  const { v, folder, config } = await failed();
  const [db, out] = [join(folder, "archive.db"), join(folder, "copy.ndjson")];
  await cli(["archive", queue, "--db", db], v);
  const operations = await openOperations({ url: v.url, managementUrl: v.managementUrl, db, config });
  onTestFinished(operations.close);
  await operations.replay({ queue, archived: true, where: 'failure.errorMessage == "card declined"' });
  await expectReset(v, ["m0", "m1"]);
  await operations.discard({ queue, archived: true, out });
  expect(JSON.parse(readFileSync(out, "utf8")).failure.errorMessage).toBe("bank is down");
});

test("the service archives by the dialect's groups, and its job resets the headers", async () => {
  const { v } = await failed();
  const { operator } = await service({
    url: v.url,
    managementUrl: v.managementUrl,
    dialects,
    vhosts: [{ archive: [queue] }],
  });
  const groups = await until(async () => {
    const { groups } = await operator.get("/api/groups", { queue });
    return groups.length === 2 && groups;
  }, "two groups");
  expect(groups).toMatchObject([{ count: 2, pattern: "card declined", failedQueue: "pay" }, { count: 1 }]);
  const { id } = await operator.post("/api/jobs", { queue, selection: { group: groups[1].id } });
  const reaches = (state) => until(async () => (await operator.get(`/api/jobs/${id}`)).state === state, state);
  await reaches("planned");
  await operator.post(`/api/jobs/${id}/start`, { canary: false });
  await reaches("done");
  await expectReset(v, ["m2"]);
});

test("decode reads pasted headers with --config", async () => {
  const folder = tempFolder();
  const [config, paste] = [join(folder, "lazaret.yaml"), join(folder, "paste.txt")];
  writeFileSync(config, JSON.stringify({ dialects }));
  writeFileSync(paste, "headers:\nx-error:\tcard declined\nx-original-queue:\tpay\nx-retry-count:\t5\n");
  const { json } = await cli(["decode", paste, "--config", config, "--json"]);
  expect(json.messages).toMatchObject([{ dialect: "acme", failure: { failedQueue: "pay", attempts: 5 } }]);
});
