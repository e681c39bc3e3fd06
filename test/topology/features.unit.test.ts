import { expect, test } from "vitest";
import { checkDefinition } from "../../src/topology/definition.js";
import { mergeTopologies, planTopology } from "../../src/topology/plan.js";

const plan = (options: object) => planTopology(checkDefinition({ name: "q", ...options }));

test("features reach the work queue alone, and a derived definition keeps them", () => {
  const features = { singleActiveConsumer: true, maxPriority: 5, arguments: { "x-queue-version": 2 } };
  const added = { "x-single-active-consumer": true, "x-max-priority": 5, "x-queue-version": 2 };
  expect(plan(checkDefinition({ name: "q", type: "classic", ...features })).queues).toEqual(
    plan({ type: "classic" }).queues.map((queue) =>
      queue.role === "work" ? { ...queue, arguments: { ...queue.arguments, ...added } } : queue,
    ),
  );
  expect(plan({ singleActiveConsumer: false, arguments: {} })).toStrictEqual(plan({}));
});

test("no argument that Lazaret declares can be overridden", () => {
  const limits = { ttl: "1s", maxLength: 1, maxBytes: 1, overflow: "refuse", singleActiveConsumer: true };
  const { queues } = plan(limits);
  for (const name of queues.flatMap((queue) => Object.keys(queue.arguments))) {
    expect(() => plan({ arguments: { [name]: 1 } })).toThrow(`arguments cannot set ${name}: `);
  }
});

test.each([
  [{ maxPriority: 5 }, 'needs type: "classic"'],
  [{ type: "classic", maxPriority: 256 }, "the most it can be is 255"],
  [{ singleActiveConsumer: "yes" }, "must be true or false"],
  [{ arguments: { "x-expires": 1000 } }, "delete the unused queue with its messages"],
  [{ arguments: { "x-a": Number.NaN } }, "arguments.x-a must be a string"],
  [{ arguments: [] }, "must be an object"],
  [{ bindings: [{ exchange: "e", type: "x-consistent-hash" }] }, "needs a routingKey"],
  [{ bindings: [{ exchange: "e", type: "topik" }] }, 'Did you mean "topic"?'],
  [{ bindings: [{ exchange: "e", exchangeArguments: {} }] }, "Add type"],
])("%j is refused", (options, reason) => {
  expect(() => plan(options)).toThrow(reason);
});

test("an exchange keeps its arguments whichever definition gives them, and they must agree", () => {
  const bound = (name: string, exchangeArguments?: object) =>
    plan({ name, bindings: [{ exchange: "e", type: "x-delayed-message", routingKey: "#", exchangeArguments }] });
  const topic = { "x-delayed-type": "topic" };
  const { exchanges } = mergeTopologies([bound("a"), bound("b", topic), bound("c")]);
  expect(exchanges.find(({ name }) => name === "e")).toMatchObject({ type: "x-delayed-message", arguments: topic });
  expect(() => mergeTopologies([bound("a", topic), bound("b", { "x-delayed-type": "direct" })])).toThrow("agree");
});
