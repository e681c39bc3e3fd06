import { expect, test } from "vitest";
import { MAX_DEFINITIONS_BYTES, parseBrokerDefinitions } from "../../src/topology/model/definitions.js";

const parse = (content, options = {}) =>
  parseBrokerDefinitions(
    Buffer.from(typeof content === "string" ? content : JSON.stringify(content)),
    "d.json",
    options,
  );

test("a sparse file with a byte order mark and CRLF is read, and the assumed version is stated", () => {
  const [snapshot] = parse(
    '\uFEFF{\r\n"queues": [{"name": "q"}],\r\n"bindings": [{"source": "x", "destination": "absent"}]}\r\n',
  );
  expect(snapshot).toMatchObject({
    vhost: "/",
    brokerVersion: "4.2",
    queues: [{ name: "q", type: "classic", durable: true, arguments: {} }],
    bindings: [{ destinationType: "queue", routingKey: "" }],
    notes: [expect.stringContaining('the option "brokerVersion"')],
  });
});

test.each([
  { policies: [{ vhost: "v", name: "p", pattern: "." }] },
  { parameters: [{ vhost: "v", component: "operator_policy", name: "p", value: { pattern: "." } }] },
])("an export of one vhost that names it only in %j stays one vhost", (rest) => {
  expect(parse({ queues: [{ name: "q" }], ...rest })).toMatchObject([{ vhost: "v", queues: [{ name: "q" }] }]);
});

test("old keys, default queue types and several vhosts", () => {
  const file = {
    rabbit_version: "3.10.8",
    vhosts: [{ name: "a", metadata: { default_queue_type: "quorum" } }, { name: "b" }],
    queues: [
      { name: "q", vhost: "a", arguments: [] },
      { name: "q", vhost: "b", durable: "false", "auto-delete": true },
    ],
    parameters: [
      { component: "policy", vhost: "a", name: "p", value: { pattern: ".", priority: "2", definition: {} } },
      {
        component: "operator_policy",
        vhost: "b",
        name: "o",
        value: [
          ["pattern", "."],
          ["definition", [["expires", 9]]],
        ],
      },
      { component: "shovel", vhost: "b", name: "s", value: "anything" },
    ],
  };
  expect(parse(file)).toMatchObject([
    {
      vhost: "a",
      brokerVersion: "3.10.8",
      queues: [{ type: "quorum" }],
      policies: [{ priority: 2, "apply-to": "all" }],
    },
    {
      vhost: "b",
      queues: [{ type: "classic", durable: false, autoDelete: true }],
      operatorPolicies: [{ definition: { expires: 9 } }],
    },
  ]);
  expect(parse(file, { brokerVersion: "4.1" })[0].brokerVersion).toBe("4.1");
});

test.each([
  ['{"users": [\n{"password_hash": SECRET}]}', "d.json:2:19 is not valid JSON"],
  ['{"users": [{"password_hash": "SECRET" "tags": ""}]}', "d.json:1:39 is not valid JSON"],
  ['{"users": [{"password_hash": "SECRET', "is not valid JSON"],
  ['"SECRET"', "is not a RabbitMQ definitions file"],
  ['{"queues": "SECRET"}', '"queues" must be a list'],
  ['{"queues": [{"password_hash": "SECRET"}]}', "queues[0].name is missing"],
  ['{"users": [], "Queues": [{"name": "SECRET"}]}', 'Did you mean "queues"?'],
])("%s is refused by its place, without a value from it", (text, message) => {
  expect(() => parse(text)).toThrow(message);
  expect(() => parse(text)).not.toThrow("SECRET");
});

test("a file over the limit is refused", () => {
  expect(() => parseBrokerDefinitions(Buffer.alloc(MAX_DEFINITIONS_BYTES + 1), "d.json")).toThrow("over 64 MiB");
});
