// The commands with --server. test/conformance runs its cases through them too, in the full run.
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { type AddressInfo, connect, type Server } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parked, wire } from "../server/letters.js";
import { service, TOKENS } from "../server/service.js";
import { certificates } from "../support/certificates.js";
import { cli, startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { proxy } from "../support/proxy.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const DLQ = "orders.dlq";
const PLACE = { vhost: "shop", queue: DLQ };
const TERMINAL = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true" };
const EMAIL = "ann@example.com";

function letters(count: number) {
  return Array.from({ length: count }, (_, n) =>
    wire({ n, email: EMAIL }, parked(n % 2 ? `no account of ${EMAIL}` : "timed out"), { messageId: `m${n}` }),
  );
}

/** The options of a CLI that has only the service's address and a token. Its AMQP_URL could not even be parsed. */
function through(url: string, token = TOKENS.operator, env = {}) {
  return { url: "not a URL", env: { LAZARET_SERVER: url, LAZARET_TOKEN: token, ...env } };
}

async function listen(server: Server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return (server.address() as AddressInfo).port;
}

async function mock(answer: RequestListener) {
  return `http://127.0.0.1:${await listen(createServer(answer))}`;
}

/** A service on a real vhost, whose DLQ has `count` dead letters of "orders". */
async function shop(count: number, kept: "archive" | "watch", settings = {}) {
  const v = await vhost();
  for (const queue of ["orders", DLQ]) await v.ch.assertQueue(queue);
  const send = (id: string) => v.ch.sendToQueue(DLQ, Buffer.from("{}"), { messageId: id, headers: parked() });
  for (let n = 0; n < count; n++) send(`m${n}`);
  await v.ch.waitForConfirms();
  const started = await service({
    url: v.url,
    managementUrl: v.managementUrl,
    vhosts: [{ name: v.name, [kept]: [DLQ] }],
    ...settings,
  });
  const open = async () =>
    (await started.operator.get("/api/messages", { queue: DLQ })).messages.map((m) => m.messageId);
  if (kept === "archive") await until(async () => (await open()).length === count);
  const depth = async (queue: string) => (await v.ch.checkQueue(queue)).messageCount;
  return { ...started, v, send, open, depth };
}

for (const [args, run] of [
  [["peek", DLQ, "--archived"], test],
  [["peek", DLQ, "--archived", "--json", "--group-by", "body.n > 3"], slowTest],
  [["peek", DLQ, "--archived", "--list", "--full", "--state", "any", "--since", "2020-01-01T08:00"], slowTest],
  [["peek", DLQ, "--archived", "--where", "body.typo > 1", "--json"], slowTest],
  [["why", DLQ, "--archived", "--json"], slowTest],
  [["find", "timed out", "--json", "--limit", "3"], slowTest],
  [["discard", DLQ, "--archived", "--dry-run", "--json", "--limit", "5"], slowTest],
] as const) {
  run(`${args.join(" ")} prints the same through the service, behind a prefix`, async () => {
    const { url, db } = await service({ letters: letters(14), pathPrefix: "/ops/lazaret" });
    const [local, remote] = await Promise.all([
      cli([...args, "--db", db], { url: "amqp://localhost/shop" }),
      cli([...args], through(`${url}/`)),
    ]);
    const ageless = (text: string) => text.replace(/\d+ ?m?s ago/g, "");
    expect(remote.stdout).not.toBe("");
    expect([remote.code, remote.json ?? ageless(remote.stdout)]).toEqual([
      local.code,
      local.json ?? ageless(local.stdout),
    ]);
  });
}

for (const [args, run] of [
  [["peek", DLQ, "--archived"], test],
  [["export", DLQ, "--archived"], test],
  [["peek", DLQ, "--archived", "--json", "--group-by", "body.email"], slowTest],
  [["why", DLQ, "--archived", "--json"], slowTest],
  [["find", "account", "--json"], slowTest],
] as const) {
  run(`${args.join(" ")} hides masked values from a viewer`, async () => {
    const { url } = await service({ letters: letters(14), masks: { fields: ["email"] } });
    const { code, stdout, stderr } = await cli([...args], through(url, TOKENS.viewer));
    expect([code, stdout]).toEqual([0, expect.stringContaining("no account of")]);
    expect(stdout + stderr).not.toContain("example.com");
    if (args[0] === "export") expect(stderr).toContain("Masks apply");
  });
}

test("a viewer cannot discard, and a team cannot read another's queue", async () => {
  const team = { name: "billing", token: "billing-0123456789abcdef", role: "operator", queues: ["billing.*"] };
  const viewer = { name: "viewer", token: TOKENS.viewer, role: "viewer" };
  const { url, viewer: api } = await service({ letters: letters(2), tokens: [team, viewer] });
  const [discard, peek] = await Promise.all([
    cli(["discard", DLQ, "--archived", "--yes", "--json"], through(url, viewer.token)),
    cli(["peek", DLQ, "--archived", "--json"], through(url, team.token)),
  ]);
  expect([discard.code, discard.json.error.code]).toEqual([3, "ACCESS_REFUSED"]);
  expect([peek.code, peek.json.error.code]).toEqual([2, "NOT_FOUND"]);
  expect((await api.get("/api/messages", PLACE)).messages).toHaveLength(2);
});

test("a discard removes only what it showed, is logged under the token's name, and can be undone", async () => {
  const { url, operator, send, open } = await shop(3, "archive");
  const asking = { ...through(url, TOKENS.operator, TERMINAL), keepsInputOpen: true };
  const run = startCli(["discard", DLQ, "--archived", "--reason", "test orders"], asking);
  await until(() => run.stderr.includes("Discard 3 messages in the archive?"));
  send("late");
  await until(async () => (await open()).includes("late"));
  run.child.stdin.end("y\n");
  const { code, stdout } = await run.done;
  const [action] = (await operator.get("/api/actions")).actions;
  expect(action).toMatchObject({ kind: "discard", actor: "the-operator", count: 3, reason: "test orders" });
  expect([code, await open()]).toEqual([0, ["late"]]);
  expect(stdout).toContain(`To undo: lazaret undo ${action.id} --server ${url}`);
  const undone = await cli(["undo", action.id, "--yes", "--json"], through(url));
  expect(undone.json).toEqual({ queue: DLQ, discarded: 3, restored: 3 });
});

test("a replay from a watched queue has the local report, and is logged", async () => {
  const { url, v, operator, depth } = await shop(3, "watch");
  const planned = ["replay", DLQ, "--dry-run", "--canary", "--json"];
  expect((await cli(planned, through(url))).json).toEqual((await cli(planned, v)).json);
  const { code, json } = await cli(["replay", DLQ, "--yes", "--json", "--reason", "fixed"], through(url));
  expect([code, json]).toMatchObject([0, { queue: DLQ, dryRun: false, total: 3, replayed: 3, canaries: [] }]);
  expect([await depth("orders"), await depth(DLQ)]).toEqual([3, 0]);
  const { actions } = await operator.get("/api/actions");
  expect(actions).toContainEqual(expect.objectContaining({ kind: "replay", actor: "the-operator", reason: "fixed" }));
});

for (const [command, run] of [
  ["discard", test],
  ["replay", slowTest],
] as const) {
  run(`a ${command} that needs a second person exits with 4, and happens once they approve`, async () => {
    const tokens = Object.values(TOKENS).map((token, n) => ({ name: `person-${n}`, role: "operator", token }));
    const { url, viewer: second, open } = await shop(2, "archive", { tokens, approvals: [{ queues: [DLQ] }] });
    const { code, json } = await cli([command, DLQ, "--archived", "--yes", "--json", "--reason", "old"], through(url));
    const [waiting] = (await second.get("/api/approvals")).approvals;
    expect(waiting).toMatchObject({ action: command, count: 2, requestedBy: "person-0", reason: "old" });
    const approval = { id: waiting.id, state: waiting.state, url: `${url}/#/approval?id=${waiting.id}` };
    expect([code, json, await open()]).toEqual([4, { approval }, ["m1", "m0"]]);
    await second.post(`/api/approvals/${waiting.id}/approve`, {});
    await until(async () => (await open()).length === 0);
  });
}

slowTest("the service says what it cannot do", async () => {
  const [watched, archived] = [await shop(1, "watch"), await shop(1, "archive")];
  const several = await service({ vhosts: [{ name: "shop" }, { name: "billing" }] });
  for (const [{ url }, args, message] of [
    [watched, ["discard", DLQ, "--yes"], "none from a live queue"],
    [watched, ["peek", "orders"], "not known as a dead-letter queue"],
    [archived, ["peek", DLQ], "Add --archived"],
    [archived, ["replay", DLQ, "--yes"], "Add --archived"],
    [several, ["peek", DLQ, "--archived"], "shop, billing. Choose one with --vhost"],
  ] as const) {
    const { code, stderr } = await cli([...args], through(url));
    expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
  }
  expect([await watched.depth(DLQ), await archived.open()]).toEqual([1, ["m0"]]);
});

test("Ctrl-C cancels the job of a replay", async () => {
  const { url, operator, depth, open } = await shop(3, "archive");
  const run = startCli(["replay", DLQ, "--archived", "--yes", "--rate", "1/m", "--json"], through(url));
  await until(async () => (await depth("orders")) === 1);
  run.child.kill("SIGINT");
  const { code, json, stderr } = await run.done;
  const [job] = (await operator.get("/api/jobs")).jobs;
  expect([code, json, job.state]).toMatchObject([1, { replayed: 1, skipped: 2 }, "cancelled"]);
  expect(stderr).toContain(`Job ${job.id} was cancelled`);
  expect(await open()).toEqual(["m2", "m1"]);
});

slowTest("after a lost connection, a replay names the job that goes on", async () => {
  const { url, operator, depth } = await shop(3, "archive");
  const link = await proxy(url);
  const run = startCli(["replay", DLQ, "--archived", "--yes", "--rate", "1/m"], through(link.url));
  await until(async () => (await depth("orders")) === 1);
  link.refuse();
  const { code, stderr } = await run.done;
  const [job] = (await operator.get("/api/jobs")).jobs;
  expect([code, job.state, stderr]).toEqual([3, "running", expect.stringContaining(`Job ${job.id} goes on`)]);
});

test("an export that is cut off fails, is logged, and leaves no file that looks whole", async () => {
  const { url, operator } = await service({ letters: letters(1000) });
  const link = await proxy(url);
  link.breakAfter(600_000);
  const out = join(tempFolder(), "cut.ndjson");
  const { code, stderr } = await cli(["export", DLQ, "--archived", "--out", out], through(link.url));
  expect([code, stderr]).toEqual([3, expect.stringContaining("The export is not complete")]);
  const lines = readFileSync(out, "utf8").trimEnd().split("\n");
  expect(lines.length).toBeLessThan(1000);
  expect(JSON.parse(lines.at(-1) ?? "").export).toMatchObject({ number: lines.length });
  expect(lines.at(-1)).not.toContain('"last":true');
  expect((await operator.get("/api/actions")).actions).toMatchObject([{ kind: "export", actor: "the-operator" }]);
});

slowTest("a stream that ends in order, but without its report, is no empty export", async () => {
  const url = await mock((_, response) => response.end('{"progress":{"done":0,"total":9}}\n'));
  const out = join(tempFolder(), "cut.ndjson");
  const { code, stderr } = await cli(["export", DLQ, "--out", out], through(url));
  expect([code, stderr, existsSync(out)]).toEqual([3, expect.stringContaining("cut off"), false]);
});

test("a redirect is not followed", async () => {
  let requests = 0;
  const location = await mock((_, response) => response.end(String(++requests)));
  const url = await mock((_, response) => response.writeHead(307, { location }).end());
  const { code, stderr } = await cli(["peek", DLQ], through(url));
  expect([code, stderr, requests]).toEqual([3, expect.stringContaining("redirect is not followed"), 0]);
});

slowTest("what a server says cannot steer the terminal or show the token", async () => {
  const error = { code: "FORBIDDEN", message: `\u001b[2J${TOKENS.operator}\nDiscarded 3` };
  const refusing = await mock((_, response) => response.writeHead(403).end(JSON.stringify({ error })));
  expect((await cli(["peek", DLQ], through(refusing))).stderr).toBe("lazaret: \\u001b[2J***\n  Discarded 3\n");
  const page = await mock((_, response) => response.end("<html>\nSign in\n</html>"));
  const { code, stderr } = await cli(["peek", DLQ], through(page));
  expect([code, stderr]).toEqual([3, expect.stringContaining("cannot be read")]);
});

slowTest("it works with a private CA, through HTTPS_PROXY", async () => {
  const { ca, server } = certificates();
  const report = { queue: DLQ, total: 0, selected: 0, groups: [], stopped: null, warnings: [] };
  const pems = { cert: readFileSync(server.cert), key: readFileSync(server.key) };
  const port = await listen(createTlsServer(pems, (_, response) => response.end(`${JSON.stringify({ report })}\n`)));
  let tunnels = 0;
  const tunnel = createServer().on("connect", (_, socket) => {
    tunnels++;
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  const env = { https_proxy: `http://127.0.0.1:${await listen(tunnel)}`, no_proxy: "", NO_PROXY: "" };
  const options = through(`https://127.0.0.1:${port}`, TOKENS.operator, env);
  expect((await cli(["peek", DLQ], options)).stderr).toContain("use --ca");
  const { code, stdout } = await cli(["peek", DLQ, "--ca", ca], options);
  expect([code, stdout, tunnels]).toEqual([0, `"${DLQ}" has no messages ready.\n`, 2]);
});
