import { expect, test } from "vitest";
import { checkDefinition, defineQueue } from "../../src/topology/definition.js";
import { mergeTopologies, planTopology } from "../../src/topology/plan.js";
import { plainConsumerWarnings } from "../../src/topology/warnings.js";

const retry = { waitQueue: "later", delay: "30s", attempts: 3 };
const atLeastOnce = { "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" };
const to = (queue: string) => ({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue });
const argumentsOf = (options: object) =>
  Object.fromEntries(
    planTopology(checkDefinition({ name: "q", retry, ...options })).queues.map((queue) => [
      queue.name,
      queue.arguments,
    ]),
  );

test("the arguments of a loop, which are a stored format", () => {
  const { q, later, ...others } = argumentsOf({});
  expect(q).toEqual({ "x-queue-type": "quorum", ...to("later"), ...atLeastOnce, "x-delivery-limit": 2147483647 });
  expect(later).toEqual({ "x-queue-type": "quorum", "x-message-ttl": 30_000, ...to("q"), ...atLeastOnce });
  expect(Object.keys(others)).toEqual(["q.dlq", "q.suspect"]);
  expect(argumentsOf({ type: "classic" }).q).toEqual({ "x-queue-type": "classic", ...to("later") });
});

test("a loop's definition is valid input", () => {
  const definition = defineQueue({ name: "q", retry });
  expect(defineQueue(definition)).toStrictEqual(definition);
});

test.each([
  [{ ttl: "1h" }, "ttl cannot go with retry.waitQueue"],
  [{ maxLength: 5, overflow: "dead-letter" }, 'overflow: "dead-letter" cannot go with'],
  [{ deliveryLimit: 20 }, "deliveryLimit cannot go with"],
  [{ retry: { delay: "1s" } }, "delay goes with retry.waitQueue"],
  [{ retry: { ...retry, delay: "0s" } }, "no time at all"],
  [{ retry: { ...retry, delay: undefined } }, "Add retry.delay"],
  [{ retry: { ...retry, waitQueue: "q.suspect" } }, "both a wait queue and a suspect queue"],
])("%j is refused", (options, reason) => expect(() => argumentsOf(options)).toThrow(reason));

test("a loop that somebody else declared may still have those options", () => {
  const theirs = { name: "q", retry: { waitQueue: "later", attempts: 3 }, ttl: "1h" };
  expect(defineQueue(theirs)).toMatchObject({ ttl: "1h", deliveryLimit: 20 });
});

test("two loops cannot share a wait queue", () => {
  const plans = ["a", "b"].map((name) => planTopology(defineQueue({ name, retry })));
  expect(() => mergeTopologies(plans)).toThrow('Queue "later" is defined twice');
});

test("only queues with retries are warned of", () => {
  const plain = defineQueue({ name: "plain", retry: { delays: [] } });
  expect(plainConsumerWarnings([plain])).toEqual([]);
  expect(plainConsumerWarnings([plain, defineQueue({ name: "a" }), defineQueue({ name: "b", retry })])).toEqual([
    expect.stringContaining('wait queues of "a".'),
    expect.stringContaining('retry.attempts of "b".'),
  ]);
});
