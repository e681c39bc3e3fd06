import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { customDialect } from "../../src/message/dialects/custom.js";
import { Examined } from "../../src/message/examined.js";
import { parseConfig } from "../../src/server/config/file.js";
import { readSharedConfig } from "../../src/server/config/formats.js";
import { receiver } from "../cold/support.js";
import { wire } from "../server/letters.js";
import { service } from "../server/service.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";

const ACME = {
  name: "acme",
  headers: { errorMessage: "x-error", failedQueue: "x-original-queue", attempts: "x-retry-count", failedAt: "x-at" },
};
const FAILED = { "x-error": "card declined", "x-original-queue": "pay", "x-retry-count": 5 };
const formats = { dialects: [customDialect(ACME)], bodies: [] };
const decode = (headers) => new Examined(wire("{}", headers), "pay.dlq", formats).decoded;
const death = (queue, reason) => ({
  "x-death": [{ queue, reason, count: 1, exchange: "shop", "routing-keys": ["k"] }],
});

function configFile(text) {
  const path = join(tempFolder(), "lazaret.yaml");
  writeFileSync(path, text);
  return path;
}

test("the headers are weighed against the broker's record", () => {
  const failure = { errorMessage: "card declined", failedQueue: "pay", attempts: 5 };
  expect(decode(FAILED)).toMatchObject({ dialect: "acme", failure });
  expect(decode({ ...FAILED, ...death("pay.wait", "expired") }).failure).toMatchObject(failure);
  expect(decode({ "x-error": "card declined", ...death("pay", "rejected") }).failure).toMatchObject({
    errorMessage: "card declined",
    failedQueue: "pay",
    originalExchange: "shop",
  });
  expect(decode({ ...FAILED, ...death("mail", "rejected") }).failure).toMatchObject({
    errorMessage: null,
    failedQueue: "mail",
  });
  expect(decode({ other: 1 }).dialect).toBeNull();
});

test.each([
  1767225600,
  1767225600000,
  "1767225600",
  "1767225600.0",
  "2026-01-01T01:00:00+01:00",
  new Date("2026-01-01"),
])("reads the time %s", (time) => expect(decode({ "x-at": time }).failure.failedAt).toBe("2026-01-01T00:00:00.000Z"));

test("a value of the wrong kind is unknown, with a note", () => {
  expect(decode({ "x-original-queue": ["pay"], "x-retry-count": 0 })).toMatchObject({
    failure: { failedQueue: null, attempts: null },
    notes: ['Its header "x-original-queue" could not be read as failedQueue.'],
  });
});

test.each([
  ["{ name: a, headers: { errorMesage: x } }", 'Did you mean "errorMessage"?'],
  ["{ name: a, headers: {} }", "at least one of"],
  ["{ name: celery, headers: { host: x } }", "A built-in dialect has that name"],
  ["{ name: a, headers: { reason: x-death } }", "own headers are always read"],
  ["{ name: a, headers: { host: x } }, { name: a, headers: { host: y } }", "the same name"],
])("refuses %s", (entries, problem) => {
  expect(() => parseConfig(`dialects: [${entries}]`, "c.yaml", {})).toThrow(problem);
});

test("a command's config expands and checks nothing but the formats", async () => {
  const lines = [`\uFEFFurl: \${UNSET}`, "port: no", "", "dialects:", `  - name: \${NAME}`, "    headers: { host: x }"];
  const path = configFile(lines.join("\r\n"));
  expect((await readSharedConfig(path, { NAME: "acme" })).formats.dialects).toMatchObject([{ name: "acme" }]);
  await expect(readSharedConfig(path, {})).rejects.toThrow(`${path}:5: the environment variable NAME`);
  await expect(readSharedConfig(configFile("dialect: []"), {})).rejects.toThrow('Did you mean "dialects"?');
  expect((await readSharedConfig(configFile(""), {})).formats.dialects).toEqual([]);
});

test("a service reads and masks earlier letters, and another service in the process is unaffected", async () => {
  const letters = [wire("{}", { ...FAILED, "x-error": "no funds for Ada" }), wire("{}", FAILED)];
  const [acme, plain] = [
    await service({ letters, dialects: [ACME], masks: { errorText: true } }),
    await service({ letters }),
  ];
  const query = { queue: "orders.dlq", where: 'failure.failedQueue == "pay"' };
  const { messages } = await acme.operator.get("/api/messages", query);
  expect(messages).toHaveLength(2);
  expect((await plain.operator.get("/api/messages", query)).messages).toEqual([]);

  expect((await acme.operator.call("GET", "/api/messages/1")).text).toContain("no funds");
  expect(JSON.stringify(await acme.viewer.get("/api/messages/1"))).not.toContain("no funds");
  const text = JSON.stringify(FAILED);
  expect(JSON.stringify(await acme.viewer.post("/api/decode", { text }))).toContain("acme");
  expect((await plain.viewer.call("POST", "/api/decode", { text })).status).toBe(400);
});

test("a viewer does not see an earlier group under the error of its first letter", async () => {
  const letters = [wire("{}", { ...FAILED, "x-error": "no funds" }), wire("{}", FAILED)];
  const { viewer } = await service({ letters, dialects: [ACME], masks: { fields: ["email"] } });
  expect((await viewer.get("/api/groups", { queue: "orders.dlq" })).groups).toMatchObject([
    { count: 2, pattern: null },
  ]);
});

test("the files in S3 have the dialect's failure", async () => {
  const { url, requests } = await receiver((_, response) => response.end());
  const s3 = { endpoint: url, bucket: "dead", accessKeyId: "id", secretAccessKey: "secret" };
  await service({ letters: [wire("{}", FAILED)], dialects: [ACME], coldStorage: { s3 } });
  const { body } = await until(() => requests[0], "an upload");
  expect(JSON.parse(String(gunzipSync(body)))).toMatchObject({ dialect: "acme", failure: { failedQueue: "pay" } });
});
