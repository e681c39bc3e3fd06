import { createHash } from "node:crypto";
import type { ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { changeLetters } from "../../src/archive/discard.js";
import { applyRetention } from "../../src/archive/retention.js";
import { folderOf, objectUrl, s3Store } from "../../src/cold-storage/s3.js";
import { letters, messageIds, numbered, opened } from "../archive/support.js";
import { until } from "../support/until.js";
import { add, HOSTILE_NAMES, idsIn, linesIn, NEVER, receiver, ship } from "./support.js";

const SETTINGS = {
  region: "eu-west-1",
  bucket: "dead",
  prefix: "",
  pathStyle: true,
  accessKeyId: "KEYID",
  secretAccessKey: "SECRET",
  sessionToken: "SESSION",
};
const storeAt = (endpoint: string, more = {}) => s3Store({ ...SETTINGS, endpoint, ...more });
const confirm = (response: ServerResponse) => response.writeHead(200, { etag: '"x"' }).end();
const fail = (response: ServerResponse, status: number, code: string) =>
  response.writeHead(status).end(`<Error><Code>${code}</Code><Message>KEYID SESSION</Message></Error>`);

test.each(HOSTILE_NAMES)("the name %j stays one step of a key", (name) => {
  const folder = folderOf({ id: "1", vhost: name, queue: name, archivedAt: 0 });
  expect(folder).toMatch(/^([\p{L}\p{N}_-][\p{L}\p{N}._-]*\/){2}1970-01-01$/u);
  expect(folder).not.toContain(".versions/");
  expect(Buffer.byteLength(folder)).toBeLessThanOrEqual(2 * 256 + 10);
  const url = new URL(objectUrl({ ...SETTINGS, endpoint: "https://s3.example.com", prefix: "p/" }, folder));
  expect(decodeURIComponent(url.pathname)).toBe(`/dead/p/${folder}`);
});

test("the bucket can be in the host's name", () => {
  const settings = { ...SETTINGS, endpoint: "https://s3.example.com", pathStyle: false };
  expect(objectUrl(settings, "a/b")).toBe("https://dead.s3.example.com/a/b");
});

test("a file holds one queue of one day, even where two names share a folder", async () => {
  const [archive, s3] = [await opened(), await receiver((_, response) => confirm(response))];
  await add(archive, ["a", "b"], { vhost: "/", queue: "q" }, 0);
  await add(archive, ["c"], { vhost: "_", queue: "q" }, 0);
  await add(archive, ["d"], { vhost: "/", queue: "q" }, 86_400_000);
  await ship(archive, storeAt(s3.url)).shipped(4);
  expect(s3.requests.map(({ path, body }) => [path.replace(/-\w{16}\./, "."), idsIn(body)])).toEqual([
    ["/dead/_/q/1970-01-01/000000000001-000000000002.ndjson.gz", ["a", "b"]],
    ["/dead/_/q/1970-01-01/000000000003-000000000003.ndjson.gz", ["c"]],
    ["/dead/_/q/1970-01-02/000000000004-000000000004.ndjson.gz", ["d"]],
  ]);
  for (const { headers, body } of s3.requests) {
    expect(linesIn(body).at(-1)?.position?.last).toBe(true);
    expect(headers["content-md5"]).toBe(createHash("md5").update(body).digest("base64"));
    expect(headers.authorization).toMatch(/Credential=KEYID\/\d{8}\/eu-west-1\/s3\/.*content-md5.*security-token/);
  }
});

test("two archives never write the same key", async () => {
  const s3 = await receiver((_, response) => confirm(response));
  for (const archive of [await opened(), await opened()]) {
    await add(archive, ["m"], undefined, 0);
    await storeAt(s3.url).send(await letters(archive), NEVER);
  }
  expect(new Set(s3.requests.map(({ path }) => path)).size).toBe(2);
});

test.each<[string, (response: ServerResponse) => unknown, RegExp]>([
  ["a slow-down", (response) => fail(response, 503, "SlowDown"), /503 \(SlowDown\).*busy/],
  ["a refusal", (response) => fail(response, 403, "AccessDenied"), /403 \(AccessDenied\).*s3:PutObject/],
  ["a damaged upload", (response) => fail(response, 400, "BadDigest"), /damaged/],
  ["an error inside a 200", (response) => fail(response, 200, "InternalError"), /InternalError/],
  ["a redirect", (response) => response.writeHead(307, { location: "/elsewhere" }).end(), /No redirect/],
  ["a web page", (response) => response.writeHead(200, { etag: "x" }).end("<html>"), /does not confirm/],
  ["a bare 200", (response) => response.end(), /does not confirm/],
  ["a lost answer", (response) => response.destroy(), /Cannot reach/],
])("%s confirms nothing, and the same file is sent again", async (_, answer, problem) => {
  let isWell = false;
  const s3 = await receiver((_request, response) => (isWell ? confirm(response) : answer(response)));
  const [archive, store] = [await opened(), storeAt(s3.url)];
  await add(archive, ["a", "b"]);
  const shipper = ship(archive, store);
  expect(await shipper.problem()).toMatch(problem);
  expect(shipper.status().problem).not.toMatch(/KEYID|SECRET|SESSION/);
  expect(await applyRetention(archive, { openMs: 0, copiedTo: [store] })).toMatchObject({ open: 0 });
  isWell = true;
  await shipper.shipped(2);
  expect(new Set(s3.requests.map(({ path, body }) => `${path} ${body.toString("hex")}`)).size).toBe(1);
  expect(await applyRetention(archive, { openMs: 0, copiedTo: [store] })).toMatchObject({ open: 2 });
});

test("a queue whose keys are denied holds up no other", async () => {
  const s3 = await receiver(({ path }, response) =>
    path.includes("/denied/") ? fail(response, 403, "AccessDenied") : confirm(response),
  );
  const archive = await opened();
  await add(archive, ["a"], { vhost: "/", queue: "denied" });
  await add(archive, ["b", "c"]);
  const shipper = ship(archive, storeAt(s3.url));
  await until(() => shipper.status().lag?.pending === 1);
  expect(shipper.status()).toMatchObject({ shipped: 2, problem: expect.stringContaining("AccessDenied") });
});

test("a file that is too large is split, and a letter that is too large alone stays in the archive", async () => {
  const kept: string[] = [];
  const s3 = await receiver(({ body }, response) => {
    if (idsIn(body).includes("m2")) return fail(response, 400, "EntityTooLarge");
    kept.push(...idsIn(body));
    return confirm(response);
  });
  const [archive, store] = [await opened(), storeAt(s3.url)];
  await add(archive, numbered(5));
  await ship(archive, store).shipped(4);
  expect(kept).toEqual(["m0", "m1", "m3", "m4"]);
  await applyRetention(archive, { openMs: 0, copiedTo: [store] });
  expect(await messageIds(archive)).toEqual(["m2"]);
});

test("a closed letter stays until every store has it, and a restart sends nothing twice", async () => {
  const [archive, s3] = [await opened(), await receiver((_, response) => confirm(response))];
  const [store, other] = [storeAt(s3.url), storeAt(s3.url, { bucket: "other" })];
  await add(archive, ["a"]);
  await changeLetters(archive, "discard", ["1"], { actor: "ann" });
  const first = ship(archive, store);
  await first.shipped(1);
  await first.stop();
  await add(archive, ["b"]);
  await ship(archive, store).shipped(1);
  expect(s3.requests.map(({ body }) => idsIn(body))).toEqual([["a"], ["b"]]);
  expect(await applyRetention(archive, { closedMs: 0, copiedTo: [store, other] })).toMatchObject({ closed: 0 });
  expect(await applyRetention(archive, { closedMs: 0, copiedTo: [store] })).toMatchObject({ closed: 1 });
});

test("stopping does not wait for a store that hangs", async () => {
  const [archive, s3] = [await opened(), await receiver(() => {})];
  await add(archive, ["a"]);
  const shipper = ship(archive, storeAt(s3.url));
  await until(() => s3.requests.length > 0);
  await shipper.stop();
  expect(shipper.status()).toMatchObject({ shipped: 0, failures: 0 });
});
