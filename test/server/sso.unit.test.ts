import { expect, test } from "vitest";
import { accountOf, preferredName, refusalOf } from "../../src/auth/sso/claims.js";
import { MAX_FAILURES } from "../../src/auth/throttle.js";
import { configSchema } from "../../src/server/config/config.js";
import { parseConfig } from "../../src/server/config/file.js";
import { CLIENT, employee, identityProvider, listening } from "../support/oidc.js";
import { wire } from "./letters.js";
import { brokerThatIsDown, service } from "./service.js";

const GROUPS = [
  { group: "sre", role: "operator" },
  { group: "support", role: "viewer" },
];
const EXAMPLE = { issuer: "https://id.example", ...CLIENT, groups: GROUPS };

const cookieOf = ({ headers }, prefix) => headers["set-cookie"].find((line) => line.startsWith(prefix)).split(";")[0];

async function withSso(accounts, { sso: more = {}, provider: options = {}, ...settings } = {}) {
  const provider = await identityProvider(accounts);
  const sso = { ...EXAMPLE, issuer: provider.issuer, ...more };
  const s = await service({ sso, ...settings });
  provider.register(`${s.url}/`, options);
  const start = () => s.nobody.call("POST", "/api/sso-start");
  const finish = (query, cookie) => s.nobody.call("POST", "/api/sso-finish", { query }, cookie && { cookie });
  const signIn = async (account) => {
    const started = await start();
    return finish(await provider.signIn(started.json.url, account), cookieOf(started, "lazaret_sso"));
  };
  const actions = async () => (await s.operator.get("/api/actions")).actions.reverse();
  return { ...s, provider, sso, start, finish, signIn, actions };
}

test.each([
  ["userinfo", { method: "client_secret_post" }],
  ["the ID token", { method: "client_secret_basic", inIdToken: true }],
  ["a public client's ID token", { method: "none", inIdToken: true }],
])("groups from %s give a role, and the sign-in is logged", async (_, provider) => {
  const sso = provider.method === "none" ? { clientSecret: undefined } : {};
  const s = await withSso({ u1: employee("Ann", ["chess", "sre", "support"]) }, { provider, sso });
  expect((await s.signIn("u1")).json).toMatchObject({ name: "sso:ann@example.com", role: "operator" });
  expect(s.provider.paths.includes("/me")).toBe(!provider.inIdToken);
  await s.viewer.post("/api/session");
  expect(await s.actions()).toMatchObject([
    { actor: "sso:ann@example.com", kind: "sign-in", detail: { subject: "u1", groups: ["sre", "support"] } },
    { actor: "the-viewer", kind: "sign-in", detail: { method: "token" } },
  ]);
  expect(s.log.join()).not.toContain("s3cret");
});

test("a name stays with its person, and nobody else can get it", async () => {
  const accounts = { u1: employee("ann", "sre"), u2: employee("ANN", "sre") };
  const s = await withSso(accounts);
  const nameOf = async (account) => (await s.signIn(account)).json.name;
  expect(await nameOf("u1")).toBe("sso:ann@example.com");
  accounts.u1 = employee("bob", "sre");
  expect(await nameOf("u1")).toBe("sso:ann@example.com");
  const second = await nameOf("u2");
  expect(second).toMatch(/^sso:ann@example\.com#[\da-f]{12}$/);
  expect(await nameOf("u2")).toBe(second);
  expect(preferredName({ label: "\u0430nn #1\u202e%", subject: "u3" })).toBe("sso:%d0%b0nn%20%231%e2%80%ae%25");
});

test("each refusal says why, opens no session, and is logged", async () => {
  const s = await withSso({
    other: employee("cy", ["chess"]),
    none: employee("di"),
    many: { ...employee("ed"), hasgroups: true },
    unverified: { ...employee("ann", ["sre"]), email_verified: false },
  });
  const cases = [
    ["other", "sso:cy@example.com", "None of your groups has a role"],
    ["none", "sso:di@example.com", 'sent no "groups" claim'],
    ["many", "sso:ed@example.com", "too many groups"],
    ["unverified", "sso:unverified", 'no verified "email" claim'],
    ["cancels", "lazaret", "(access_denied)"],
  ];
  for (const [account, actor, why] of cases) {
    const { status, json, headers } = await s.signIn(account);
    expect([status, json.error.message]).toEqual([403, expect.stringContaining(why)]);
    expect(String(headers["set-cookie"])).not.toContain("lazaret_session");
    const logged = { actor, kind: "sign-in-refused", detail: { why: json.error.message } };
    expect((await s.actions()).at(-1)).toMatchObject(logged);
  }
  for (let i = 0; i < 2 * MAX_FAILURES; i++) expect((await s.finish(`state=${i}`)).status).toBe(403);
  expect((await s.actions()).filter(({ actor }) => actor === "lazaret")).toHaveLength(MAX_FAILURES);
});

test("an answer counts only for the sign-in that asked for it", async () => {
  const s = await withSso({ u1: employee("ann", ["sre"]) });
  const [first, second, third] = [await s.start(), await s.start(), await s.start()];
  const paramOf = ({ json }, name) => new URL(json.url).searchParams.get(name);
  const query = new URLSearchParams(await s.provider.signIn(first.json.url, "u1"));
  expect((await s.finish(`${query}`, cookieOf(second, "lazaret_sso"))).text).toContain("not started in this browser");
  // The state now fits, but the PKCE verifier does not.
  query.set("state", paramOf(second, "state"));
  expect((await s.finish(`${query}`, cookieOf(second, "lazaret_sso"))).text).toContain("invalid_grant");
  const otherNonce = await s.provider.signIn(third.json.url.replace(paramOf(third, "nonce"), "other"), "u1");
  expect((await s.finish(otherNonce, cookieOf(third, "lazaret_sso"))).text).toMatch(/not valid.*nonce/);
  const fromElsewhere = await s.nobody.call("POST", "/api/sso-start", undefined, { origin: s.provider.issuer });
  expect(fromElsewhere.json.error.code).toBe("CROSS_SITE");
});

test("a session follows the config", async () => {
  const url = await brokerThatIsDown();
  const s = await withSso({ u1: employee("ann", ["sre", "payments"]) }, { url });
  const signedIn = await s.signIn("u1");
  const cookie = cookieOf(signedIn, "lazaret_session");
  const under = async (changes) => {
    const sso = changes && { ...s.sso, ...changes };
    const reloaded = await s.reload(() => configSchema.parse({ url, port: 0, db: s.db, sso }));
    expect(reloaded.token === undefined).toBe(sso !== undefined);
    const { status, json } = await s.nobody.call("GET", "/api/session", undefined, { cookie });
    return status === 200 ? json : status;
  };
  const scoped = { role: "viewer", queues: ["payments.*"] };
  expect(await under({ groups: [{ group: "payments", ...scoped }], sessionLength: "1h" })).toMatchObject({
    role: "viewer",
    grants: [scoped],
    expiresAt: new Date(Date.parse(signedIn.json.expiresAt) - 7 * 3_600_000).toISOString(),
  });
  expect(await under({ groups: [{ group: "support", role: "viewer" }] })).toBe(401);
  expect(await under({ clientId: "another" })).toBe(401);
  expect(await under(undefined)).toBe(401);
});

test("with single sign-on and no tokens, none is generated, and an earlier one stops working", async () => {
  const { db, token, close } = await service({ tokens: [] });
  await close();
  const s = await withSso({}, { tokens: [], db });
  expect(s.token).toBeUndefined();
  expect((await s.nobody.call("GET", "/api/queues", undefined, { authorization: `Bearer ${token}` })).status).toBe(401);
  expect(await s.nobody.get("/api/sign-in-methods")).toEqual({ ssoHome: `${s.url}/`, hasTokens: false });
  await expect(service({ tokens: [], sso: s.sso }, { newToken: true })).rejects.toThrow("single sign-on");
});

test("a group with a role on some queues sees only those, and makes the metrics need a token", async () => {
  const groups = [{ group: "payments", role: "operator", queues: ["payments.*"] }];
  const s = await withSso({ u1: employee("ann", ["payments"]) }, { sso: { groups }, letters: [wire({})] });
  const cookie = cookieOf(await s.signIn("u1"), "lazaret_session");
  expect((await s.viewer.call("GET", "/api/messages/1")).status).toBe(200);
  expect((await s.nobody.call("GET", "/api/messages/1", undefined, { cookie })).status).toBe(404);
  expect((await s.nobody.call("GET", "/metrics")).status).toBe(401);
  expect((await (await withSso({})).nobody.call("GET", "/metrics")).status).toBe(200);
});

test("a wrong secret or issuer is named", async () => {
  const s = await withSso({ u1: employee("ann", ["sre"]) }, { sso: { clientSecret: "wrong-s3cret" } });
  expect((await s.signIn("u1")).json.error.message).toMatch(/invalid_client.*sso\.clientSecret/);
  expect(s.log.join() + JSON.stringify(await s.actions())).not.toContain("s3cret");
  const { port } = await listening((_, response) => response.writeHead(404).end());
  const { nobody } = await service({ sso: { ...EXAMPLE, issuer: `http://127.0.0.1:${port}` } });
  expect((await nobody.call("POST", "/api/sso-start")).json.error.message).toMatch(/HTTP 404.*sso\.issuer/);
});

test("claims are read by name or by path, and Entra ID's overage is recognised", () => {
  const read = (groupsClaim, claims) => {
    const { sso } = configSchema.parse({ sso: { ...EXAMPLE, groupsClaim } });
    const account = accountOf(sso, "u1", [claims]);
    return account.groups ?? refusalOf(sso, account);
  };
  expect(read("realm_access.roles", { realm_access: { roles: ["a", 1, null] } })).toEqual(["a"]);
  expect(read("https://example.com/groups", { "https://example.com/groups": [] })).toEqual([]);
  expect(read("hd", { hd: "example.com" })).toEqual(["example.com"]);
  expect(read("email", { email: "ann@example.com" })).toContain('no verified "email"');
  expect(read("groups", { _claim_names: { groups: "src1" } })).toContain("too many groups");
});

test.each([
  [{ issuer: "http://id.example" }, "must start with https://"],
  [{ issuer: "http://localhost.example" }, "must start with https://"],
  [{ issuer: "id.example" }, "must be an https:// URL"],
  [{ issuer: "https://id.example/.well-known/openid-configuration" }, "issuer itself"],
  [{ issuer: "https://login.microsoftonline.com/common/v2.0" }, "tenant's id"],
  [{ nameClaim: "name" }, "set that claim themselves"],
  [{ scopes: ["profile email"] }, "one scope"],
  [{ sessionLength: "90d" }, "1s to 30d"],
  [{ groups: [] }, "at least one group"],
])("the config refuses %o", (changes, why) => {
  expect(() => parseConfig(JSON.stringify({ sso: { ...EXAMPLE, ...changes } }), "lazaret.yaml", {})).toThrow(why);
});
