import fc from "fast-check";
import { isAtLeast } from "../../../src/topology/effective.js";

const word = fc.constantFrom("a", "a", "b", "");
const key = fc.array(word, { maxLength: 2 }).map((words) => words.join("."));
const pattern = fc.array(fc.oneof(word, fc.constantFrom("*", "#", "#")), { maxLength: 3 }).map((ws) => ws.join("."));
const often = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 5 });
const sometimes = <T>(value: fc.Arbitrary<T>) => fc.option(value, { nil: undefined, freq: 2 });
const seldom = <T>(value: fc.Arbitrary<T>) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, value);
const headers = fc.record(
  { h: fc.constantFrom("1", 1, "2"), g: fc.constant("1"), "x-h": fc.constant("1") },
  { requiredKeys: [] },
);

const exchangeName = fc.constantFrom("x0", "x0", "x0", "x0", "x1", "x1", "x1", "x1", "x2", "x2", "x2", "x2", "missing");
const queueName = fc.constantFrom("origin", "origin", "wait0", "wait0", "wait1", "rest0", "rest1", "rest2");
const route = fc.oneof(
  { weight: 8, arbitrary: fc.record({ exchange: exchangeName, key: sometimes(key) }) },
  { weight: 1, arbitrary: fc.record({ exchange: fc.constantFrom("amq.direct", "amq.topic"), key: sometimes(key) }) },
  { weight: 2, arbitrary: fc.record({ exchange: fc.constant(""), queue: often(queueName) }) },
);
const exchange = fc.record({
  type: fc.constantFrom("direct", "topic", "topic", "fanout", "headers"),
  alternate: seldom(exchangeName),
  alternateByPolicy: seldom(exchangeName),
  bindings: fc.array(
    fc.record({
      to: fc.oneof({ weight: 3, arbitrary: queueName }, fc.constantFrom("x0", "x1", "x2")),
      key: fc.oneof(key, pattern, pattern),
      headers,
      match: sometimes(fc.constantFrom("all", "any", "all-with-x", "any-with-x")),
    }),
    { minLength: 3, maxLength: 7 },
  ),
});
const policy = fc.record({
  pattern: fc.constantFrom("origin$", "(origin|wait\\d)$", "(?!rest)", "[[:alpha:]]+\\z", "wait"),
  route: often(route),
  keyOnly: seldom(key),
  extra: seldom(
    fc.constantFrom(
      { "delivery-limit": 9 },
      { "queue-mode": "lazy" },
      { "max-age": "1h" },
      { "max-in-memory-length": 9 },
      { "queue-leader-locator": "balanced" },
    ),
  ),
  scope: fc.constantFrom("all", "queues", "queues", "exchanges", "classic_queues", "quorum_queues"),
});
const shape = fc.record({
  reason: fc.constantFrom("rejected", "rejected", "rejected", "rejected", "expired", "maxlen", "delivery_limit"),
  quorum: fc.constantFrom(false, false, false, true),
  atLeastOnce: fc.boolean(),
  quorumTarget: fc.constantFrom(undefined, undefined, undefined, undefined, undefined, undefined, "wait0", "rest0"),
  origin: often(route),
  waits: fc.tuple(often(route), often(route)),
  exchanges: fc.tuple(exchange, exchange, exchange),
  policies: fc.array(policy, { maxLength: 3 }),
  builtIn: seldom(fc.record({ source: fc.constantFrom("amq.direct", "amq.topic"), key })),
  key,
  headers,
  entry: fc.constantFrom("exact", "pattern", "any"),
});

export type Topology = ReturnType<typeof generate>[number];

/** Topologies that can share a vhost: each has its own prefix, and a message that is to die in its queue `origin`. */
export function generate(seed: number, count: number, version: string) {
  return fc.sample(fc.noBias(shape), { seed, numRuns: count }).map((drawn, i) => build(drawn, `t${i}-`, version));
}

/** 4.3.5 refuses more than two "#". On 4.3.0, an empty key on one topic exchange matches on every other one too. */
function bindingKeyOn(version: string, key: string) {
  if (key === "" && version === "4.3.0") return "#";
  return key === "#.#.#" && isAtLeast(version, 4, 3) ? "#.#" : key;
}

function build(drawn, prefix: string, version: string) {
  const { reason } = drawn;
  const own = (name: string) => (name === "" || name.startsWith("amq.") ? name : prefix + name);
  const settings = (to, x = "") => {
    const routingKey = to?.queue === undefined ? to?.key : own(to.queue);
    return {
      ...(to && { [`${x}dead-letter-exchange`]: own(to.exchange) }),
      ...(routingKey !== undefined && { [`${x}dead-letter-routing-key`]: routingKey }),
    };
  };
  const queue = (name: string, quorum: boolean, args = {}) => ({
    name: own(name),
    durable: true,
    auto_delete: false,
    arguments: { "x-queue-type": quorum || name === drawn.quorumTarget ? "quorum" : "classic", ...args },
  });
  const exchange = (name: string, type: string, args = {}) => ({
    name: own(name),
    type,
    durable: true,
    auto_delete: false,
    internal: false,
    arguments: args,
  });
  const binding = (source: string, to: string, key: string, args = {}) => ({
    source: own(source),
    destination: own(to),
    destination_type: to.startsWith("x") ? "exchange" : "queue",
    routing_key: bindingKeyOn(version, key),
    arguments: args,
  });

  const quorum = drawn.quorum || reason === "delivery_limit";
  const cause = {
    expired: { "x-message-ttl": 1 },
    maxlen: { "x-max-length": 1 },
    delivery_limit: { "x-delivery-limit": 1 },
  }[reason];
  const strategy = quorum &&
    drawn.atLeastOnce &&
    reason !== "maxlen" && { "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" };
  const entryKey = { exact: drawn.key, pattern: drawn.key.replace(/^[ab]/, "*"), any: "#" }[drawn.entry];

  return {
    reason,
    key: drawn.key,
    headers: { ...drawn.headers },
    origin: own("origin"),
    entry: own("entry"),
    expiring: [...(reason === "expired" ? ["origin"] : []), "wait0", "wait1"].map(own),
    resting: [...(reason === "expired" ? [] : ["origin"]), "rest0", "rest1", "rest2"].map(own),
    queues: [
      queue("origin", quorum, { ...settings(drawn.origin, "x-"), ...cause, ...strategy }),
      ...drawn.waits.map((to, i) => queue(`wait${i}`, false, { "x-message-ttl": 1, ...settings(to, "x-") })),
      ...["rest0", "rest1", "rest2"].map((name) => queue(name, false)),
    ],
    exchanges: [
      exchange("entry", "topic"),
      ...drawn.exchanges.map(({ type, alternate }, i) =>
        exchange(`x${i}`, type, alternate ? { "alternate-exchange": own(alternate) } : {}),
      ),
    ],
    bindings: [
      binding("entry", "origin", entryKey),
      ...(drawn.builtIn ? [binding(drawn.builtIn.source, "rest2", drawn.builtIn.key)] : []),
      ...drawn.exchanges.flatMap(({ type, bindings }, i) =>
        bindings.map(({ to, key, headers, match }) =>
          binding(`x${i}`, to, key, type === "headers" ? { ...headers, ...(match && { "x-match": match }) } : {}),
        ),
      ),
    ],
    policies: [
      ...drawn.policies.map(({ pattern, route, keyOnly, extra, scope }, i) => ({
        name: own(`p${i}`),
        pattern: `^${prefix}${pattern}`,
        priority: 2 * i,
        "apply-to": scope.includes("_") && version.startsWith("3.10") ? "queues" : scope,
        definition: {
          "max-length": 1000,
          ...(keyOnly === undefined ? settings(route) : { "dead-letter-routing-key": keyOnly }),
          ...extra,
        },
      })),
      ...drawn.exchanges.flatMap(({ alternateByPolicy: alternate }, i) =>
        alternate
          ? [
              {
                name: own(`alternate${i}`),
                pattern: `^${prefix}x${i}$`,
                priority: 3,
                "apply-to": "exchanges",
                definition: { "alternate-exchange": own(alternate) },
              },
            ]
          : [],
      ),
    ],
  };
}
