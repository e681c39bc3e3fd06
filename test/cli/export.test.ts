import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { directTo } from "../../src/message/message.js";
import { Properties } from "../../src/message/properties.js";
import { checkInput } from "../../src/operations/import/check.js";
import { InputFile } from "../../src/operations/import/input.js";
import { Scan } from "../../src/queue/scan.js";
import { BrokerSession } from "../../src/queue/session.js";
import { drainIds, filled, ids, idsOf, managed, park, publish, QUORUM, reject, shop } from "../operations/fixtures.js";
import { built, startChild } from "../support/child.js";
import { cli, startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { ledger } from "../support/ledger.js";
import { discard, exportQueue, importMessages, planDiscard } from "../support/operations.js";
import { proxy } from "../support/proxy.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import { propertyBytes } from "../support/wire.js";

/** Makes the CLI take its pipes for a terminal. */
const TERMINAL = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true" };

async function parked(count: number, dlq: object = {}) {
  const v = await vhost();
  await v.ch.assertQueue("dlq", { arguments: dlq });
  await park(v, ids(count));
  const cwd = tempFolder();
  return { ...v, cwd, file: join(cwd, "copy.ndjson") };
}

function parse(text: string) {
  return text.split("\n").flatMap((line) => (line ? JSON.parse(line) : []));
}

/** Runs a shell script in which `lazaret` is the CLI. */
function shell(script: string, { url, cwd }: { url: string; cwd: string }) {
  const env = { AMQP_URL: url, NODE: process.execPath, MAIN: built("cli/main.js") };
  return startChild("sh", ["-c", `lazaret() { "$NODE" "$MAIN" "$@"; }; ${script}`], { env, cwd }).done;
}

function rawContent(v: Vhost) {
  return BrokerSession.run(v, "test", async (session) => {
    const scan = await Scan.open(session, "dlq");
    const seen: string[][] = [];
    for (let batch = await scan.next(1000); batch.length > 0; batch = await scan.next(1000)) {
      seen.push(...batch.map((m) => [m.routingKey, m.properties.bytes.toString("hex"), m.body.toString("hex")]));
    }
    await scan.close();
    return seen;
  });
}

test("a discard and its printed undo give back arbitrary messages byte for byte, in order", async () => {
  const v = await parked(0);
  const samples = fc.sample(fc.tuple(propertyBytes, fc.uint8Array()), { seed: 4, numRuns: 300 });
  await BrokerSession.run(v, "test", ({ publisher }) =>
    Promise.all(
      samples.map(([bytes, body]) => {
        const message = { ...directTo("dlq"), properties: new Properties(bytes), body: Buffer.from(body) };
        return publisher.publish({ ...message, form: () => message });
      }),
    ),
  );
  const before = await rawContent(v);
  const { code, json } = await cli(["discard", "dlq", "--yes", "--json"], v);
  expect([code, json.discarded, await v.depth("dlq")]).toEqual([0, 300, 0]);
  expect(json.file).toMatch(/^dlq-discarded-.*\.ndjson$/);
  expect(statSync(join(v.cwd, json.file)).mode & 0o777).toBe(0o600);

  const undone = await shell(`${json.undo} --yes --json`, v);
  expect(undone).toMatchObject({ code: 0, json: { imported: 300, incomplete: false, edited: { count: 0 } } });
  expect(await rawContent(v)).toEqual(before);
});

test("export, edit, import and replay deliver the fixed body with its key, and it can die again", async () => {
  const v = await vhost();
  await shop(v, { dlq: QUORUM });
  await publish(v, "shop", "order.paid", ids(3));
  await reject(v, "work", 3);
  await filled(v, "dlq", 3);
  const { code, stdout } = await cli(["export", "dlq", "--where", 'properties.messageId == "m1"'], v);
  const [line, ...others] = parse(stdout);
  expect([code, others, await v.depth("dlq")]).toEqual([0, [], 3]);
  expect(line).toMatchObject({ vhost: v.name, queue: "dlq", body: "m1", failure: { failedQueue: "work" } });

  await v.ch.purgeQueue("dlq");
  const input = `\ufeff${JSON.stringify({ ...line, body: "fixed" })}\r\n\r\n`;
  const imported = await cli(["import", "-", "--yes"], { ...v, input });
  expect(imported.stdout).toMatch(/Imported 1 of 1 message.*Changed since the export: 1 message, on line 1\./s);
  expect((await cli(["replay", "dlq", "--yes"], v)).code).toBe(0);
  await reject(v, "work");
  await filled(v, "dlq", 1);
  const [again] = await v.drain("dlq");
  expect([again.content.toString(), again.fields.routingKey]).toEqual(["fixed", "order.paid"]);
});

slowTest("50 exports of a default quorum DLQ each give every message with its history", async () => {
  const v = await parked(5, QUORUM);
  const access = managed(v);
  for (let round = 0; round < 50; round++) {
    let text = "";
    const write = async (lines: Buffer) => {
      text += lines;
    };
    await exportQueue(access, { queue: "dlq" }, { write });
    const seen = parse(text).map(({ body, failure }) => `${body} ${failure.failedQueue}`);
    expect(seen.sort()).toEqual(ids(5).map((id) => `${id} work`));
  }
  expect((await drainIds(v, "dlq")).sort()).toEqual(ids(5));
});

test("an export into a closed pipe or onto a full disk harms nothing, even at the last delivery", async () => {
  const v = await parked(300, { ...QUORUM, "x-delivery-limit": 0 });
  const piped = await shell("lazaret export dlq | head -1", v);
  expect([parse(piped.stdout).length, piped.stderr]).toEqual([1, ""]);
  const full = await shell("ulimit -f 20; lazaret export dlq > cut.ndjson", v);
  expect(full).toMatchObject({ code: 1, stderr: expect.stringMatching(/^lazaret: Cannot write the export: EFBIG/) });
  expect((await drainIds(v, "dlq")).sort()).toEqual(ids(300).sort());
});

test("nothing is overwritten, and no file is left by a run that did nothing", async () => {
  const v = await parked(2);
  writeFileSync(v.file, "mine");
  const runs = await Promise.all([
    cli(["export", "dlq", "--out", v.file], v),
    cli(["discard", "dlq", "--yes", "--out", "/dev/null"], v),
    cli(["discard", "dlq"], v),
    cli(["export", "missing", "--out", "new"], v),
  ]);
  expect(runs.map(({ code }) => code)).toEqual([2, 2, 2, 2]);
  expect([readdirSync(v.cwd), readFileSync(v.file, "utf8"), await v.depth("dlq")]).toEqual([
    ["copy.ndjson"],
    "mine",
    2,
  ]);
});

test("a discard on a disk that fills up stops, with each message in the file or the queue", async () => {
  const v = await parked(500);
  const { code, json } = await shell("ulimit -f 200; lazaret discard dlq --out copy.ndjson --yes --json", v);
  expect([code, json.stopped]).toEqual([1, expect.stringContaining('Cannot write to "copy.ndjson"')]);
  const copied = idsOf(parse(readFileSync(v.file, "utf8")));
  expect(json.discarded).toBeGreaterThan(0);
  expect([copied.length, [...copied, ...(await drainIds(v, "dlq"))]]).toEqual([json.discarded, ids(500)]);
});

test("kill -9 in mid-discard loses nothing, and the file can be imported", async () => {
  const v = await parked(4000, QUORUM);
  const run = startCli(["discard", "dlq", "--out", v.file, "--yes"], v);
  await until(() => existsSync(v.file) && statSync(v.file).size > 100_000);
  run.child.kill("SIGKILL");
  expect((await run.done).signal).toBe("SIGKILL");
  const { code, json } = await cli(["import", v.file, "--skip-cut-end", "--yes", "--json"], v);
  expect([code, json.incomplete]).toEqual([0, true]);
  const all = ledger(ids(4000));
  await until(async () => {
    for (const id of await drainIds(v, "dlq")) all.seen(id);
    return all.lost().length === 0;
  }, "every message");
  expect(all.unexpected()).toEqual([]);
});

test("a planned discard removes neither a later arrival nor a look-alike", async () => {
  const v = await parked(0);
  for (const kind of ["keep", "drop"]) await park(v, ["twin"], "work", { headers: { kind } });
  const plan = await planDiscard(v, { queue: "dlq", where: 'headers.kind == "drop"' });
  await park(v, ["late"], "work", { headers: { kind: "drop" } });
  expect(await discard(v, { queue: "dlq" }, { plan, copy: { write: async () => {} } })).toMatchObject({
    selected: 1,
    discarded: 1,
  });
  const left = (await v.drain("dlq")).map(({ content, properties }) => `${content} ${properties.headers?.kind}`);
  expect(left).toEqual(["twin keep", "late drop"]);
});

test("on a terminal both show their plan and ask, also for a DLQ with a TTL", async () => {
  const v = await parked(3, { "x-message-ttl": 86_400_000 });
  const answer = (args: string[], input: string) => cli(args, { ...v, env: TERMINAL, input });
  const declined = await answer(["discard", "dlq"], "n\n");
  expect(declined.stderr).toMatch(/work.*Would discard 3 of 3 messages.*Discard 3 messages, with a copy in/s);
  expect([declined.code, readdirSync(v.cwd), await v.depth("dlq")]).toEqual([1, [], 3]);
  const accepted = await answer(["discard", "dlq", "--limit", "2", "--out", "a b"], "y\n");
  expect(accepted).toMatchObject({ code: 0, stdout: expect.stringContaining("To undo: lazaret import 'a b'") });
  expect([(await answer(["import", "a b"], "n\n")).code, await v.depth("dlq")]).toEqual([1, 1]);
  expect((await answer(["import", "a b"], "y\n")).stderr).toMatch(/Would import 2 of 2.*Import 2 messages\?/s);
  expect(await drainIds(v, "dlq")).toEqual(["m2", "m0", "m1"]);
});

test("damage stops an import before anything is sent, and lines that cannot go are named", async () => {
  const v = await parked(4);
  await cli(["discard", "dlq", "--out", v.file, "--yes"], v);
  const text = readFileSync(v.file, "utf8");
  const damaged = await cli(["import", "-", "--yes"], { ...v, input: text.slice(0, -9) });
  expect([damaged.code, damaged.stderr]).toEqual([2, expect.stringContaining("line 4 of standard input")]);

  const moved = parse(text).map((line, index) => JSON.stringify({ ...line, queue: index % 3 ? "missing" : "dlq" }));
  writeFileSync(v.file, moved.join("\n"));
  const dry = await cli(["import", v.file, "--dry-run", "--json"], v);
  expect([dry.code, dry.json.notImported, await v.depth("dlq")]).toEqual([1, { count: 2, lines: [[2, 3]] }, 0]);
  const { code, stdout } = await cli(["import", v.file, "--yes"], v);
  expect([code, stdout]).toEqual([1, expect.stringMatching(/"missing" does not exist.*Not imported: lines 2-3\./s)]);
  const rest = await shell(`${/sed -n .*/.exec(stdout)}; lazaret import rest.ndjson --to queue:dlq --yes`, v);
  expect([rest.code, await drainIds(v, "dlq")]).toEqual([0, ["m0", "m3", "m1", "m2"]]);
});

test("an import never overflows a bounded queue", async () => {
  const v = await parked(20);
  await v.ch.assertQueue("small", { arguments: { "x-max-length": 8 } });
  await cli(["export", "dlq", "--out", v.file], v);
  const input = await InputFile.open(v.file);
  const report = await importMessages(managed(v), await checkInput(input), { to: "small", roomTimeoutMs: 100 });
  await input.close();
  expect(report).toMatchObject({ imported: 8, failed: 12, notImported: { lines: [[9, 20]] } });
  expect(await drainIds(v, "small")).toEqual(ids(8));
});

test.each([
  ["Ctrl-C", 1],
  ["a lost connection", 3],
])("after %s, an import names every line that may not have arrived", async (how, exit) => {
  const v = await parked(1200);
  await v.ch.assertQueue("small", { arguments: { "x-max-length": 8 } });
  await cli(["export", "dlq", "--out", v.file], v);
  const link = await proxy(v.url);
  const run = startCli(["import", v.file, "--to", "queue:small", "--yes", "--json"], { ...v, url: link.url });
  await filled(v, "small", 8);
  if (how === "Ctrl-C") run.child.kill("SIGINT");
  else link.cut();
  const { code, json } = await run.done;
  expect([code, json.imported + json.failed + json.skipped]).toEqual([exit, 1200]);
  expect(json.notImported).toEqual({ count: 1200 - json.imported, lines: [[json.imported + 1, 1200]] });
});
