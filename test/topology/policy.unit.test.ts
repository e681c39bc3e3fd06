import fc from "fast-check";
import { expect, test } from "vitest";
import { mergePolicies, PolicyIndex } from "../../src/topology/policy.js";
import { exactPattern } from "../../src/topology/policy-pattern.js";

const policy = (definition, more = {}) => ({
  name: "p",
  pattern: "^q",
  "apply-to": "queues",
  priority: 0,
  definition,
  ...more,
});
const choose = (policies, name = "q", type = "classic", reported?) =>
  new PolicyIndex(policies, "4.2.5").choose(name, type, reported);
const matches = (pattern: string, name: string) => choose([policy({}, { pattern })], name).winner !== undefined;

test("one policy applies: the highest that matches and that the queue's type supports", () => {
  const policies = [
    policy({ "max-length": 1 }),
    policy({ "message-ttl": 2 }, { priority: 1 }),
    policy({ "delivery-limit": 3 }, { priority: 2 }),
    policy({ "max-length": 4 }, { priority: 3, pattern: "^other" }),
    policy({ "max-length": 5 }, { priority: 3, "apply-to": "exchanges" }),
  ];
  expect(choose(policies)).toMatchObject({
    winner: policies[1],
    displaced: [policies[0]],
    skipped: [{ policy: policies[2], keys: ["delivery-limit"] }],
  });
  expect(choose(policies, "q", "quorum").winner).toBe(policies[2]);
});

test("the stricter of the user's and the operator's limits applies", () => {
  const users = policy({ "max-length": 1, "message-ttl": 9, "delivery-limit": -1 });
  const operators = policy({ "max-length": 5, "message-ttl": 5, "delivery-limit": 5 });
  expect(mergePolicies(users, operators)).toEqual({ "max-length": 1, "message-ttl": 5, "delivery-limit": 5 });
});

test("of the user's and the operator's least delay or group size, the higher wins", () => {
  const users = policy({ "delayed-retry-min": 900, "delayed-retry-max": 5000, "target-group-size": 5 });
  const operators = policy({ "delayed-retry-min": 100, "delayed-retry-max": 2000, "target-group-size": 3 });
  const merged = { "delayed-retry-min": 900, "delayed-retry-max": 2000, "target-group-size": 5 };
  expect([mergePolicies(users, operators), mergePolicies(operators, users)]).toEqual([merged, merged]);
});

test("a tie or an unreadable pattern is a doubt, until the broker names the winner", () => {
  const [a, b, c] = [policy({}, { name: "a" }), policy({}, { name: "b" }), policy({}, { name: "c", pattern: "q++" })];
  expect(choose([c, a, b])).toMatchObject({ winner: a, tied: [b], unreadable: [c] });
  for (const named of [a, b, c]) {
    expect(choose([a, b, c], "q", "classic", named.name)).toMatchObject({ winner: named, tied: [], unreadable: [] });
  }
});

test.each([
  ["\\Aq\\z", "q", true],
  ["\\Aq\\z", "Aqz", false],
  ["(?i)^ORDERS", "orders", true],
  ["^[[:digit:]]+$", "12", true],
  ["^(?!amq\\.).*", "amq.gen", false],
  ["^((?!dlq).)*$", "orders", true],
  ["^.$", "é", false],
  ["^([a-z]+\\.?)+$", `${"a".repeat(200)}!`, false],
])("pattern %s is read as PCRE reads it", (pattern, name, expected) => {
  expect(matches(pattern, name)).toBe(expected);
});

test("the index hides no match", () => {
  const piece = fc.constantFrom(
    "a",
    "b",
    "ab",
    "\\.",
    ".",
    "?",
    "*",
    "+",
    "{0,2}",
    "|",
    "^",
    "$",
    "(",
    ")",
    "(?:",
    "(?!",
    "[a|]",
    "\\d",
  );
  const name = fc.string({ unit: fc.constantFrom("a", "b", ".", "1"), maxLength: 4 });
  const compiled = (pattern: string) => {
    try {
      return new RegExp(pattern);
    } catch {
      return undefined;
    }
  };
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 6 }), name, (pieces, text) => {
      const pattern = pieces.join("");
      const plain = compiled(pattern);
      fc.pre(plain !== undefined);
      expect(matches(pattern, text)).toBe(plain.test(text));
    }),
    { numRuns: 3000, seed: 1 },
  );
});

test("an exact pattern matches its name and no longer one", () => {
  fc.assert(
    fc.property(fc.string(), (name) => {
      expect([name, `${name}x`].map((text) => matches(exactPattern(name), text))).toEqual([true, false]);
    }),
    { seed: 1 },
  );
});
