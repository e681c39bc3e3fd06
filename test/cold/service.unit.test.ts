import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/server/config/file.js";
import { wire } from "../server/letters.js";
import { service } from "../server/service.js";
import { until } from "../support/until.js";
import { receiver } from "./support.js";

const S3 = { endpoint: "https://s3.example.com", bucket: "dead", accessKeyId: "id", secretAccessKey: "hunter2" };
const parse = (coldStorage: unknown, env = {}) => parseConfig(JSON.stringify({ coldStorage }), "c.yaml", env);

test("the manual's config loads", () => {
  const [, yaml = ""] = /```yaml\n(coldStorage:.*?)```/s.exec(readFileSync("docs/archive.md", "utf8")) ?? [];
  const env = { S3_KEY_ID: "id", S3_SECRET: "secret", SEARCH_PASSWORD: "password" };
  expect(parseConfig(yaml, "c.yaml", env).coldStorage).toMatchObject({
    s3: { prefix: "prod/", interval: 300_000, secretAccessKey: "secret" },
    search: { index: "lazaret-dead-letters", interval: 10_000 },
  });
});

test.each([
  [{ s3: { ...S3, endpoint: "https://id:hunter2@s3.example.com" } }, /endpoint/],
  [{ s3: { ...S3, secretAccessKey: "hunter2\n" } }, /secretAccessKey/],
  [{ s3: { ...S3, prefix: "a/../b" } }, /prefix/],
  [{ s3: { ...S3, endpoint: "http://127.0.0.1:9000", pathStyle: false } }, /pathStyle/],
  [{ search: { url: "https://ann:hunter2@search.example.com" } }, /url/],
  [{ search: { url: "https://search.example.com", index: "a,b*" } }, /index/],
  [{ search: { url: "https://search.example.com", password: "hunter2" } }, /together/],
])("the config %j is refused without its secret", (coldStorage, problem) => {
  expect(() => parse(coldStorage)).toThrow(problem);
  expect(() => parse(coldStorage)).not.toThrow(/hunter2/);
});

test("credentials are never taken from the environment", () => {
  const env = { AWS_ACCESS_KEY_ID: "id", AWS_SECRET_ACCESS_KEY: "secret" };
  expect(() => parse({ s3: { endpoint: S3.endpoint, bucket: "dead" } }, env)).toThrow(/accessKeyId/);
});

test("the signer is only ever imported on demand", () => {
  const sources = readdirSync("src", { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".ts"));
  const uses = sources.flatMap((file) => readFileSync(`src/${file}`, "utf8").match(/\S*\s*"aws4fetch"/g) ?? []);
  expect(uses).toEqual(['import("aws4fetch"']);
});

test("an outage shows in the metrics and the log, which hold no secret", async () => {
  let isWell = false;
  const s3 = await receiver(({ headers }, response) =>
    isWell ? response.writeHead(200, { etag: "x" }).end() : response.writeHead(503).end(JSON.stringify(headers)),
  );
  const coldStorage = { s3: { ...S3, endpoint: s3.url, sessionToken: "hunter3" } };
  const { nobody, log } = await service({ letters: [wire({}), wire({})], coldStorage });
  const metricsWith = (line: string) =>
    until(async () => {
      const text: string = await nobody.get("/metrics");
      return text.includes(line) && text;
    });
  expect(await metricsWith('lazaret_cold_up{store="s3"} 0')).toContain('cold_pending_messages{store="s3"} 2');
  isWell = true;
  expect(await metricsWith('cold_pending_messages{store="s3"} 0')).toContain('lazaret_cold_up{store="s3"} 1');
  const namesIn = (text: string) => new Set(text.match(/\blazaret_cold_\w+/g));
  expect(namesIn(await nobody.get("/metrics"))).toEqual(namesIn(readFileSync("docs/metrics.md", "utf8")));
  expect(log.join("")).toMatch(/Cold storage is behind: HTTP 503.*takes dead letters again/s);
  expect(log.join("")).not.toMatch(/hunter[23]|Signature/);
});
