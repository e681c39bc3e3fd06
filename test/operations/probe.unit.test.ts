import { expect, test } from "vitest";
import { obstacleNow, planProbe } from "../../src/provision/probe/plan.js";
import { modelOf, toDlx } from "./models.js";

const fanOut = (queues, bindings = []) => ({
  queues: { q: toDlx("amq.fanout"), ...queues },
  bindings: [...Object.keys(queues).map((name) => ["amq.fanout", "", name]), ...bindings],
});

test.each([
  ["a wait queue", fanOut({ wait: { "x-message-ttl": 9, ...toDlx("", "q") } })],
  ["not only a DLQ", fanOut({ dlq: {}, billing: {} }, [["amq.topic", "#", "billing"]])],
  ["not only a DLQ", { queues: { q: toDlx("", "q") } }],
  ["cannot be taken back", fanOut({ dlq: { "x-queue-type": "stream" } })],
  ["could expire", fanOut({ dlq: { "x-message-ttl": 9, ...toDlx("elsewhere") } })],
  [
    "routes on headers",
    { queues: { q: toDlx("amq.headers"), dlq: {} }, bindings: [["amq.headers", "", "dlq", { a: 1 }]] },
  ],
])("refuses: %s", (reason, broker) => {
  expect(planProbe(modelOf(broker), "q").refusals).toEqual([expect.stringContaining(reason)]);
});

test("without a dead-letter key, the message's own decides", () => {
  const broker = (pattern) =>
    modelOf({
      queues: { q: toDlx("dlx"), dlq: {} },
      exchanges: { dlx: "topic" },
      bindings: [
        ["amq.topic", "order.*", "q"],
        ["dlx", pattern, "dlq"],
      ],
    });
  expect(planProbe(broker("order.#"), "q")).toMatchObject({
    routes: [{ routingKey: "order.probe", queues: ["dlq"], loss: null }],
    warnings: [expect.stringContaining("by name")],
  });
  expect(planProbe(broker("order.paid"), "q").refusals).toEqual([expect.stringContaining('the option "routingKey"')]);
  expect(planProbe(broker("order.paid"), "q", "order.paid").routes[0].queues).toEqual(["dlq"]);
  expect(planProbe(broker("order.paid"), "q", "order.new").routes[0].loss).toContain('no queue for key "order.new"');
});

test.each([
  [{ "x-max-length": 5 }, 3, false],
  [{ "x-max-length": 5 }, 4, true],
  [{ "x-max-length": 5, "x-overflow": "reject-publish-dlx" }, 5, true],
  [{ "x-max-length": 5, "x-overflow": "reject-publish" }, 5, false],
  [{ "x-max-length-bytes": 9999 }, 0, false],
  [{ "x-max-length-bytes": 9999 }, 1, true],
])("a DLQ with %j that holds %i is refused: %s", (args, ready, refused) => {
  const dlq = modelOf({ queues: { dlq: args } }).queue("dlq");
  expect(obstacleNow(dlq, { ready, consumers: 0 }, 1) !== undefined).toBe(refused);
});
