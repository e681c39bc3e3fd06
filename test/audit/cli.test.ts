import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { audit } from "../../src/audit/audit.js";
import { readModels } from "../../src/operations/list.js";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { fill } from "../support/client.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { MENDABLE } from "./faults.js";
import { alarmsIn, managementOf, queue, to } from "./fixtures.js";

const ONLY_LOOKS = { configure: "^$", write: "^$", read: "^$", tags: "management" };

test("each fix, run in a shell, clears its finding on a real broker", async () => {
  const v = await vhost();
  const faults = Object.values(MENDABLE);
  const sections = ["queues", "exchanges", "bindings", "policies"];
  await v.api(
    "POST",
    `/definitions/${v.name}`,
    Object.fromEntries(sections.map((name) => [name, faults.flatMap((fault) => fault[name] ?? [])])),
  );
  const expected = faults.flatMap(({ alarms }) => alarms).sort();

  const live = await cli(["audit", "--json"], { url: await v.user(ONLY_LOOKS), managementUrl: v.managementUrl });
  const exported = await cli(["audit", "--json", "--definitions", "-"], {
    input: JSON.stringify(await v.api("GET", `/definitions/${v.name}`)),
  });
  for (const { code, json } of [live, exported]) {
    const alarms = json.findings.filter(({ severity }) => severity !== "info");
    expect(alarms.map(({ rule, queue }) => `${rule} ${queue}`).sort()).toEqual(expected);
    expect(code).toBe(1);
  }

  const script = live.json.findings.flatMap(({ severity, fix }) => (severity === "info" ? [] : [fix])).join("\n");
  const { username, password } = new URL(v.url);
  const env = { RABBITMQ_USER: `${username}:${password}`, LAZARET_MANAGEMENT_URL: v.managementUrl, no_proxy: "*" };
  expect(await startChild("sh", ["-ec", script], { env }).done).toMatchObject({ code: 0, stderr: "" });
  const models = await readModels(managementOf(v));
  expect(alarmsIn(models)).toEqual([]);

  const [odd] = faults[0].queues;
  expect(models[0].queue(odd.name).settings.maxLength).toBe(7);
  for (const [name, dlq] of [
    [odd.name, `${odd.name}.dlq`],
    ["a", "a.dlq"],
    ["b", "b-bin"],
    ["f", "f.dlq"],
  ]) {
    await fill(v, name, ["1"]);
    v.ch.reject(await until(() => v.ch.get(name)), false);
    expect(await until(() => v.depth(dlq))).toBe(1);
  }
});

slowTest("a user who may only look sees depths, held dead letters and auto-ack", async () => {
  const v = await vhost();
  const looker = { url: await v.user(ONLY_LOOKS), managementUrl: v.managementUrl };
  expect(await cli(["apply", "examples/queues.yaml"], v)).toMatchObject({ code: 0 });
  expect(alarmsIn(await readModels(managementOf(v)))).toEqual([]);

  await fill(v, "orders.dlq", ["1", "2"]);
  await v.ch.consume("emails", () => {}, { noAck: true });
  await v.ch.deleteExchange("orders.dlx");
  await fill(v, "orders", ["3"]);
  v.ch.reject(await until(() => v.ch.get("orders")), false);
  const live = ["dead-letters-held orders", "dlq-not-empty orders.dlq", "auto-ack emails"];
  const read = () => readModels(managementOf(v, looker.url));
  const counted = async () => {
    const models = await read();
    return { alarms: alarmsIn(models), depth: models[0].queue("orders.dlq").counts.messages };
  };
  await expect
    .poll(counted, { timeout: 30_000, interval: 250 })
    .toEqual({ alarms: expect.arrayContaining(live), depth: 2 });
  const models = await read();
  expect(audit(models).findings[0]).toMatchObject({ rule: "dlx-missing", message: expect.stringContaining("is held") });

  const [json, text] = await Promise.all([cli(["ls", "--json", "--all-vhosts"], looker), cli(["ls"], looker)]);
  expect(json.json.queues[0]).toMatchObject({ vhost: v.name, name: "orders.dlq", depth: 2, sources: ["orders"] });
  expect(json.stdout).not.toMatch(/retry|suspect/);
  expect(text.stdout).toMatch(/orders\.dlq +│ quorum +│ +2 │ orders/);
  expect(text.stdout).toContain("counts can be ten seconds old");
});

test("a file is audited without a broker, in each format, and its secrets stay in it", async () => {
  const folder = tempFolder();
  const [file, ignored] = [join(folder, "definitions.json"), join(folder, "ignore")];
  const queues = [queue("bare\u001b[2J"), queue("q", to("", "q.dlq")), queue("q.dlq")];
  writeFileSync(file, JSON.stringify({ rabbit_version: "4.2.5", users: [{ password_hash: "SECRET" }], queues }));
  writeFileSync(ignored, "\uFEFF# Metrics may be lost.\r\nno-dlx:bare*\r\n");
  const run = (...args: string[]) => cli(["audit", "--definitions", file, ...args]);
  const results = await Promise.all([
    run(),
    run("--format", "mermaid"),
    run("--ignore-file", ignored),
    run("--vhost", "x"),
  ]);

  expect(results).toMatchObject([
    { code: 1, stdout: expect.stringContaining("1 error, 0 warnings and 1 info in 3 queues.") },
    { code: 1, stdout: expect.stringMatching(/^flowchart LR\n/) },
    { code: 0, stdout: expect.stringContaining("1 silenced") },
    { code: 2, stderr: expect.stringContaining('no vhost "x"') },
  ]);
  for (const { stdout, stderr } of results) {
    expect(stdout + stderr).not.toContain("SECRET");
    expect(stdout + stderr).not.toContain("\u001b");
  }
});
