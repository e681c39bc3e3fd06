import fc from "fast-check";
import { expect, test } from "vitest";
import { cautiousStep, DropDetector } from "../../src/operations/replay/drop-detector.js";
import { nextBatchSize } from "../../src/queue/batches.js";
import { copyThreshold } from "../../src/queue/delivery-count.js";
import { effectiveSettings } from "../../src/topology/effective.js";

/** Sends `count` messages to a model of a drop-head queue whose limit the detector does not know. */
function simulate({ limit, count, own, consumers }: Record<"limit" | "count" | "own" | "consumers", number>) {
  const queue = Array.from({ length: own }, () => -1);
  const detector = new DropDetector<number>({ ready: own, consumers }, 0);
  const acked: number[] = [];
  let sent = 0;
  for (let now = 0; sent < count && detector.dropped === 0; now += 100) {
    for (let room = detector.allowance(now).count; room > 0 && sent < count; room--) {
      queue.push(sent);
      detector.sent(sent++, 1, now);
    }
    queue.splice(0, Math.max(0, queue.length - limit));
    acked.push(...detector.observe({ ready: queue.length, consumers }, now));
  }
  const { safe, unsafe: kept } = detector.end();
  return { sent, queue, acked: [...acked, ...safe], kept, reported: detector.dropped - kept.length };
}

const sizes = { limit: fc.integer({ min: 1, max: 1500 }), count: fc.integer({ min: 1, max: 2000 }) };

test("an empty queue that nothing drains never loses an acked message, whatever its limit", () => {
  fc.assert(
    fc.property(fc.record({ ...sizes, own: fc.constant(0), consumers: fc.constantFrom(0, 1) }), (model) => {
      const { sent, queue, acked, kept } = simulate(model);
      expect(acked.toSorted((a, b) => a - b)).toEqual(queue);
      expect(acked.length + kept.length).toBe(sent);
    }),
    { numRuns: 300, examples: [[{ limit: 101, count: 202, own: 0, consumers: 1 }]] },
  );
});

test("every older message that is pushed out is reported", () => {
  fc.assert(
    fc.property(fc.record({ ...sizes, own: fc.nat(1500), consumers: fc.constant(0) }), (model) => {
      const own = Math.min(model.own, model.limit);
      const { queue, acked, reported } = simulate({ ...model, own });
      const survivors = new Set(queue);
      const lost = own - queue.filter((id) => id < 0).length + acked.filter((id) => !survivors.has(id)).length;
      expect(reported).toBe(lost);
      expect(lost).toBeLessThan(100);
    }),
    { numRuns: 300 },
  );
});

test.each([7, 120, 500, 2500, 10_000])("cautious steps pass a limit of %i by one message", (limit) => {
  let depth = 3;
  while (depth <= limit) depth += cautiousStep(depth);
  expect(depth).toBe(limit + 1);
});

test.each([
  ["everything", "classic", {}, "4.2.5", Number.POSITIVE_INFINITY],
  ["everything", "quorum", {}, "3.13.7", Number.POSITIVE_INFINITY],
  ["everything", "quorum", {}, "4.2.5", 10],
  ["everything", "quorum", { "x-delivery-limit": 4 }, "4.2.5", 0],
  ["arguments", "quorum", { "x-delivery-limit": -1 }, "3.13.7", 0],
  ["arguments", "quorum", { "x-delivery-limit": -1 }, "4.2.5", 2],
  ["nothing", "quorum", {}, "3.10.8", 2],
] as const)(
  "knowing %s of a %s queue with %o on %s, copies start at %d returns",
  (known, type, args, brokerVersion, at) => {
    const settings = effectiveSettings({ type, arguments: args, policy: {}, brokerVersion });
    expect(copyThreshold({ known, settings })).toBe(at);
  },
);

test("a batch grows while it is quick and small, and shrinks when it is slow or large", () => {
  expect(nextBatchSize({ count: 4, bytes: 400, ms: 5 })).toBe(16);
  expect(nextBatchSize({ count: 1000, bytes: 400, ms: 5 })).toBe(1900);
  expect(nextBatchSize({ count: 100, bytes: 400, ms: 20_000 })).toBe(10);
  expect(nextBatchSize({ count: 4, bytes: 2 ** 28, ms: 5 })).toBe(1);
});
