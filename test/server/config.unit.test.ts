// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the config's own syntax for variables
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { sha256Of } from "../../src/auth/tokens.js";
import { serviceConfig } from "../../src/cli/service-config.js";
import { parseConfig } from "../../src/server/config/file.js";
import { vhostsOf } from "../../src/server/config/vhosts.js";
import { tempFolder } from "../support/folder.js";

const parse = (text, env = {}) => parseConfig(text, "c.yaml", env);
const vhosts = (text) => vhostsOf(parse(text), undefined, new AbortController().signal);

function errorOf(text, env = {}) {
  try {
    parse(text, env);
  } catch (error) {
    expect(error).toMatchObject({ code: "INVALID_INPUT" });
    return error.message;
  }
  throw new Error("It was accepted");
}

describe("the example", () => {
  const text = readFileSync("examples/lazaret.yaml", "utf8");
  const env = {
    ...{ AMQP_URL: "amqps://ops:pw@mq.example.com", SLACK_WEBHOOK_URL: "https://hooks.example.com/x" },
    ...{ LAZARET_ON_CALL_TOKEN: "first-token", LAZARET_SUPPORT_TOKEN: "second-token" },
  };

  test("loads, and keeps tokens only as hashes", () => {
    const config = parse(text, env);
    expect(config).toMatchObject({
      retention: { closed: 30 * 86_400_000, open: null },
      tokens: [{ name: "on-call", role: "operator", sha256: sha256Of("first-token") }, { role: "viewer" }],
      alerts: { rules: { age: { enabled: true, above: 4 * 3_600_000 }, open: { enabled: true } } },
    });
    expect(JSON.stringify(config)).not.toContain("first-token");
    expect(vhostsOf(config, undefined, new AbortController().signal)).toMatchObject([
      { name: "shop", broker: { url: "amqps://ops:pw@mq.example.com/shop" }, archive: ["orders.dlq", "payments.dlq"] },
      { name: "billing", archive: [], watch: ["invoices-failed"] },
    ]);
  });

  test("means the same with other line ends", () => {
    expect(parse(`\uFEFF${text.replaceAll("\n", "\r\n")}`, env)).toEqual(parse(text, env));
    expect(parse(text.replaceAll("\n", "\r"), env)).toEqual(parse(text, env));
  });
});

test("an empty file or section gives the defaults: loopback, and nothing archived", () => {
  expect(parse("")).toMatchObject({
    host: "127.0.0.1",
    vhosts: [{ archive: [] }],
    tokens: [],
    retention: { open: null },
  });
  expect(parse("masks:\nalerts:\ntokens:\n  # none yet\n")).toEqual(parse(""));
});

test.each([
  ["port: 1\nretension:\n  closed: 1d", 'c.yaml:2: The file has an unknown key "retension". Did you mean "retention"?'],
  ["vhosts:\n  - name: a\n    archiv: [q]", 'c.yaml:3: vhosts[0] has an unknown key "archiv". Did you mean "archive"?'],
  [
    "alerts:\n  rules:\n    age:\n      abov: 1h",
    'c.yaml:4: alerts.rules.age has an unknown key "abov". Did you mean "above"?',
  ],
  ["\nretention:\n  closed: 30", "c.yaml:3: retention.closed: It is 30, which has no unit."],
  ["vhosts:\n  - archive: orders.dlq", "c.yaml:2: vhosts[0].archive must be a list"],
  ["tokens:\n  - name: a\n    token: b", "c.yaml:2: tokens[0].role is missing."],
  [
    "tokens:\n  - {name: a, role: viewer, token: b}\n  - {name: c, role: operator, token: b}",
    "c.yaml:3: tokens[1]: An earlier entry has the same token.",
  ],
  ["masks:\n  fields:\n    - items[*].email", "c.yaml:3: masks.fields[0]: It must be a name"],
  ["allowedHosts: ['https://a.example']", "c.yaml:1: allowedHosts[0]: It must be a host's name"],
  ["version: 2", "c.yaml:1: version: This Lazaret reads version 1."],
  ["port: 1\nport: 2", "c.yaml:2: not valid YAML (DUPLICATE_KEY)"],
  ["\nurl: ${NOPE}", "c.yaml:2: the environment variable NOPE is unset or empty."],
  ["url: ${NOPE", "c.yaml:1: a variable is written"],
])("names the key and the line: %j", (text, message) => {
  expect(errorOf(text)).toContain(message);
});

test.each([
  "url: http://user:hunter2@host",
  "url: amqp://user:hunter2@host\n  port: 1",
  'url: "amqp://user:hunter2@host',
  "managementUrl: ftp://user:hunter2@host",
  "publicUrl: https://user:hunter2@host",
  "tokens: [{name: a, role: viewer, token: hunter2 x}]",
  "tokens: [{name: a, role: viewer, token:hunter2}]",
  "tokens: [{name: a, role: hunter2, token: b}]",
  "tokens: [{name: a, role: viewer, token: *hunter2}]",
  "tokens: [{name: a, role: viewer, token: !hunter2 }]",
  "alerts: {channels: [{type: slack, url: hunter2}]}",
])("quotes no secret: %j", (text) => {
  expect(errorOf(text)).not.toContain("hunter2");
});

test("a variable is only ever the text of one value", () => {
  const hostile = 'x"\ntokens: [{name: evil, role: operator, token: y}] # ${OTHER}';
  expect(parse('db: "${DB}" # ${UNSET}', { DB: hostile })).toEqual({ ...parse(""), db: hostile });
  expect(parse("port: ${P}\nmetrics:\n  requireToken: ${R}\ndb: $${x}-${D:-a}", { P: "81", R: "true" })).toMatchObject({
    ...{ port: 81, metrics: { requireToken: true }, db: "${x}-a" },
  });
  expect(parse("tokens:\n  - name: a\n    role: viewer\n    token: ${T}", { T: "007" }).tokens[0].sha256).toBe(
    sha256Of("007"),
  );
});

test("vhosts share the broker's login, and another broker's password stays away from its management API", () => {
  const top = "url: amqp://u:p@a.example:1/x\nmanagementUrl: http://a.example:2\n";
  const [root, other] = vhosts(`${top}vhosts: [{name: /}, {url: "amqp://v:q@b.example:1/y"}]`);
  expect(root).toMatchObject({
    name: "/",
    broker: { url: "amqp://u:p@a.example:1/%2F", management: { url: "http://a.example:2/api/" } },
  });
  expect(other).toMatchObject({ name: "y", broker: { management: undefined } });
  expect(() => vhosts(`${top}vhosts: [{}, {name: x}]`)).toThrow('vhost "x" twice');
});

test("options override the file, and the file the environment", () => {
  const folder = tempFolder();
  const config = join(folder, "c.yaml");
  writeFileSync(config, "url: amqp://file.example:1\nport: 1\ndb: a.db");
  const env = { LAZARET_DB: "env.db", LAZARET_TOKEN: "t" };
  expect(serviceConfig({ config }, { url: "amqp://env.example:1", urlSource: "environment" }, env)).toMatchObject({
    ...{ url: "amqp://file.example:1", port: 1, db: join(folder, "a.db") },
    tokens: [{ name: "LAZARET_TOKEN", role: "operator" }],
  });
  const given = { url: "amqp://option.example:1", urlSource: "option" } as const;
  expect(serviceConfig({ config, port: "0", db: "b.db" }, given, env)).toMatchObject({
    url: given.url,
    port: 0,
    db: "b.db",
  });
  expect(serviceConfig({}, given, env).db).toBe("env.db");
  expect(() => serviceConfig({ port: "http" }, given, env)).toThrow("--port");
});
