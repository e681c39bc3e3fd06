import { expect, test } from "vitest";
import { existingPolicy } from "../../src/consumer/policy.js";
import { defineQueue } from "../../src/index.js";

const deadLetter = { queue: "dead" };

/** The policy of queue "q", on a broker that hides every queue but the `visible` ones. */
function policyWith(options: object, ...visible: string[]) {
  const presenceOf = (queue: string) => (visible.includes(queue) ? "exists" : "hidden");
  return existingPolicy(defineQueue({ name: "q", ...options }), presenceOf, "a permission");
}

test("hidden wait and suspect queues are not used, and a hidden DLQ only where it is named", () => {
  const { policy, protectionsOff } = policyWith({ deadLetter });
  expect(policy).toMatchObject({ waits: [], suspectQueue: undefined, deadLetterQueue: "dead" });
  expect(protectionsOff).toEqual([
    expect.stringMatching(/^retries .*"q.retry.5s" exists without a permission/),
    expect.stringMatching(/^crash isolation .*"q.suspect" exists without a permission/),
    expect.stringMatching(/^the check of its DLQ .*"dead" exists without a permission/),
    expect.stringMatching(/^repair/),
  ]);
});

test.each([
  ["q.dlq", {}, []],
  ["q.suspect", {}, ["q.dlq"]],
  ["q.retry.1s", { deadLetter, retry: { delays: ["1s"] } }, []],
  ["q.retry.1m", { deadLetter }, ["q.retry.5s"]],
  ["wait", { deadLetter, retry: { waitQueue: "wait", attempts: 2 } }, []],
])("a definition that depends on the hidden %s is refused", (hidden, options, visible) => {
  const message = expect.stringContaining(`"${hidden}" exists without a permission`);
  expect(() => policyWith(options, ...visible)).toThrow(expect.objectContaining({ code: "ACCESS_REFUSED", message }));
});
