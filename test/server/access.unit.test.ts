import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { isPostgres } from "../../src/archive/location.js";
import { MAX_FAILURES, Throttle, WINDOW_MS } from "../../src/auth/throttle.js";
import { query } from "../support/postgres.js";
import { caller, service, TOKENS } from "./service.js";

const PUBLIC = ["GET /healthz", "GET /readyz", "GET /metrics"];
/** All that a viewer may do besides GET. None of it changes a message. */
const VIEWERS = ["POST /api/session", "DELETE /api/session", "POST /api/looks", "POST /api/decode"];
VIEWERS.push(...["peek", "why", "find", "export"].map((command) => `POST /api/reports/${command}`));

async function routesOf({ operator }) {
  const { paths } = await operator.get("/api/openapi.json");
  return Object.entries(paths).flatMap(([path, methods]) =>
    Object.keys(methods).map((method) => [method.toUpperCase(), path]),
  );
}

test("every route needs a token, and every change an operator's", async () => {
  const s = await service();
  const routes = await routesOf(s);
  const documented = readFileSync("docs/api.md", "utf8");
  expect(routes.length).toBeGreaterThan(30);
  for (const [method, path] of routes) {
    const name = `${method} ${path}`;
    const ask = (who, headers?) =>
      who.call(method, path.replace("{id}", "1"), method === "POST" ? {} : undefined, headers);
    const [nobody, viewer, operator] = [await ask(s.nobody), await ask(s.viewer), await ask(s.operator)];
    expect(nobody.status === 401, name).toBe(!PUBLIC.includes(name));
    expect(viewer.status === 403, name).toBe(method !== "GET" && !VIEWERS.includes(name));
    expect([401, 403, 500], name).not.toContain(operator.status);
    expect((await ask(s.operator, { host: "evil.example" })).json.error.code, name).toBe("FOREIGN_HOST");
    expect((await ask(s.operator, { origin: "https://evil.example" })).json.error.code, name).toBe("CROSS_SITE");
    expect(documented).toContain(`\`${name}\``);
  }
  expect(s.log.join()).not.toMatch(/0123456789abcdef|hunter2/);
});

test("the OpenAPI document defines all that it refers to", async () => {
  const document = await (await service()).viewer.get("/api/openapi.json");
  const named = [...JSON.stringify(document).matchAll(/"\$ref":"#\/components\/schemas\/(\w+)"/g)].map(
    ([, name]) => name,
  );
  expect(named).toContain("Job");
  expect(Object.keys(document.components.schemas)).toEqual(expect.arrayContaining(named));
  expect(document.paths["/api/export"].get.responses).toMatchObject({
    200: { content: { "application/x-ndjson": {} } },
    default: { content: { "application/json": {} } },
  });
});

test("starts while the broker is down, and says so without its password", async () => {
  const { nobody, viewer } = await service();
  expect(await nobody.get("/healthz")).toEqual({ ok: true });
  expect(await nobody.call("GET", "/readyz")).toMatchObject({ status: 503, json: { broker: false, archive: true } });
  expect(await nobody.get("/metrics")).toContain('lazaret_broker_up{vhost="shop"} 0');
  const queues = await viewer.get("/api/queues");
  expect(queues).toMatchObject({ queues: [], vhosts: [{ name: "shop", broker: { ok: false } }] });
  expect(JSON.stringify(queues)).not.toContain("hunter2");
  expect(await viewer.call("GET", "/api/audit")).toMatchObject({
    status: 503,
    text: expect.stringContaining("managementUrl"),
  });
});

test("a cookie signs in, and changes nothing without its CSRF token", async () => {
  const { operator, nobody } = await service();
  const { headers, json } = await operator.call("POST", "/api/session");
  const [setCookie] = headers["set-cookie"];
  expect(setCookie).toMatch(/HttpOnly; SameSite=Strict/);
  expect(setCookie).not.toMatch(/Path=|operator-/);
  const cookie = setCookie.split(";")[0];
  const withCsrf = { cookie, "x-csrf-token": json.csrfToken };
  const discard = (given) => nobody.call("POST", "/api/discards", { queue: "q", selection: { all: true } }, given);

  expect((await nobody.call("GET", "/api/session", undefined, { cookie })).json).toMatchObject({
    name: "the-operator",
    role: "operator",
  });
  expect((await discard({ cookie })).status).toBe(403);
  expect((await discard({ ...withCsrf, "sec-fetch-site": "same-site" })).status).toBe(403);
  expect((await discard({ ...withCsrf, "content-type": "text/plain" })).status).toBe(400);
  expect((await discard(withCsrf)).status).toBe(200);
  expect((await nobody.call("POST", "/api/session", undefined, withCsrf)).status).toBe(401);
  await nobody.call("DELETE", "/api/session", undefined, withCsrf);
  expect((await discard(withCsrf)).status).toBe(401);
});

test("wrong tokens are limited, and lock out only a token short enough to guess", async () => {
  const tokens = [
    { name: "short", role: "viewer", token: "abc" },
    { name: "long", role: "viewer", token: TOKENS.viewer },
  ];
  const { url, viewer, nobody } = await service({ tokens });
  const status = async (who) => (await who.call("GET", "/api/session")).status;
  for (let i = 0; i <= MAX_FAILURES; i++) expect(await status(nobody)).toBe(401);
  expect(await status(caller(url, "abc"))).toBe(200);
  for (let i = 0; i < MAX_FAILURES; i++) expect(await status(caller(url, `guess-${i}`))).toBe(401);
  expect(await caller(url, "again").call("GET", "/api/session")).toMatchObject({
    status: 429,
    headers: { "retry-after": expect.any(String) },
  });
  expect(await status(caller(url, "abc"))).toBe(429);
  expect(await status(viewer)).toBe(200);
});

test("a lock-out ends", () => {
  const throttle = new Throttle();
  for (let i = 0; i < MAX_FAILURES; i++) throttle.failed("a", 0);
  expect([throttle.waitOf("a", 1), throttle.waitOf("b", 1), throttle.waitOf("a", WINDOW_MS)]).toEqual([
    WINDOW_MS - 1,
    0,
    0,
  ]);
});

test("a generated token is given once, stored as a hash, and can be replaced", async () => {
  const first = await service({ tokens: [] });
  const { db, token } = first;
  const status = async ({ url }, used) => (await caller(url, used).call("GET", "/api/queues")).status;
  await first.close();
  const stored = isPostgres(db)
    ? JSON.stringify(await query(db, "select * from tokens, actions"))
    : readFileSync(db, "latin1");
  expect(stored + first.log.join()).not.toContain(token);

  const second = await service({ tokens: [], db });
  expect([second.token, await status(second, token)]).toEqual([undefined, 200]);
  await second.close();
  const named = await service({ db });
  expect(await status(named, token)).toBe(401);
  await named.close();
  const renewed = await service({ tokens: [], db }, { newToken: true });
  expect([await status(renewed, token), await status(renewed, renewed.token)]).toEqual([401, 200]);
});

test("behind a proxy: a path prefix, its host and origin, and protected metrics", async () => {
  const { url, viewer, nobody } = await service({
    ...{ pathPrefix: "/lazaret/", publicUrl: "https://ops.example/lazaret", allowedHosts: ["Inside.example"] },
    metrics: { requireToken: true },
  });
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/lazaret$/);
  const signedIn = await viewer.call("POST", "/api/session", undefined, {
    host: "inside.example:81",
    origin: "https://ops.example",
  });
  expect(signedIn.headers["set-cookie"][0]).toContain("Secure");
  expect((await viewer.call("GET", "/metrics", undefined, { host: "ops.example" })).status).toBe(200);
  const refused = await nobody.call("GET", "/metrics");
  expect(refused.status).toBe(401);
  expect(refused.headers).toMatchObject({ "cache-control": "no-store", "x-content-type-options": "nosniff" });
  expect(refused.headers["content-security-policy"]).toMatch(/^default-src 'none';(?!.*unsafe)/);
  expect((await caller(new URL(url).origin, TOKENS.viewer).call("GET", "/api/queues")).status).toBe(404);
});
