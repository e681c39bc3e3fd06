import { expect, test } from "vitest";
import { Examined } from "../../src/message/examined.js";
import { findBurst, findFactors } from "../../src/message/factors/factors.js";
import { ComparedField } from "../../src/message/factors/fields.js";
import { rowOf } from "../../src/message/factors/row.js";
import { Sample } from "../../src/message/factors/sample.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { Where } from "../../src/operations/filter/where.js";
import { wire } from "../server/letters.js";
import { slowTest } from "../support/slow.js";
import { CAUSES, messageOf, order, pick, seeded } from "./traffic.js";

const examine = (message) => new Examined(message, "orders.dlq", NO_FORMATS);

function selectedBy(where: string, messages: Examined[]): number {
  const filter = new Where(where);
  return messages.filter((message) => filter.test(message) === true).length;
}

/** Plants `causes` in 60% to 100% of a group and in up to 5% of later traffic. Checks each factor's filter. */
function trial(seed: number, causes: typeof CAUSES) {
  const random = seeded(seed);
  const [share, baselineShare] = [0.6 + 0.4 * random(), 0.05 * random()];
  const make = (count: number, first: number, planted: number, reason?: string) =>
    Array.from({ length: count }, (_, index) => {
      const one = order(random, first + index);
      if (causes.length > 0 && random() < planted) pick(random, causes)[1](one);
      return examine(messageOf(one, reason));
    });
  const failed = make(pick(random, causes.length > 1 ? [150] : [20, 50, 150]), 700, share, "rejected");
  const traffic = make(pick(random, causes.length > 1 ? [150] : [30, 80, 150]), 10_000, baselineShare);
  const top = new ComparedField();
  const rows = failed.map((one) => rowOf(one, top));
  const healthy = traffic.map((one) => rowOf(one, top, true));
  const factors = findFactors(rows, healthy, "traffic");
  for (const { where, count } of factors) expect(selectedBy(where, failed), where).toBe(count);
  return factors.map(({ where }) => where);
}

function measure(trials: number) {
  let [found, invented] = [0, 0];
  for (let seed = 0; seed < trials; seed++) {
    const cause = CAUSES[seed % CAUSES.length];
    if (cause[0].test(trial(seed, [cause])[0] ?? "")) found++;
    if (trial(1_000_000 + seed, []).length > 0) invented++;
  }
  console.log(`Of ${trials} trials each, the planted cause came first in ${found}, and ${invented} invented a factor.`);
  expect(found / trials).toBeGreaterThanOrEqual(0.95);
  expect(invented / trials).toBeLessThanOrEqual(0.02);
}

test("the first factor is the planted cause, and none is invented", { timeout: 60_000 }, () => measure(54));
slowTest("the same over the trials that the manual states", { timeout: 300_000 }, () => measure(540));

test("two causes in one group give two factors", () => {
  for (const [seed, other] of [2, 4, 5, 9, 13].entries()) {
    const causes = [CAUSES[0], CAUSES[other]];
    expect(trial(seed, causes)).toEqual(expect.arrayContaining(causes.map(([where]) => expect.stringMatching(where))));
  }
});

test.each([
  ['body["a b"] == 9007199254740993', () => '{"a b":9007199254740993}', () => '{"a b":9007199254740992}'],
  ['body["in"] == "a\\n\\u0001"', () => ({ in: "a\n\u0001" }), () => ({ in: "abc" })],
  ["body.v >= 40 && body.v <= 49", (n) => ({ v: 40 + (n % 10) }), (n) => ({ v: ((n * 37) % 40) + (n % 2) * 50 })],
  ["body.a.exists(item, item.exists(inner, inner == 1.5))", () => ({ a: [7, [1.5]] }), () => ({ a: [7, [2]] })],
  ["(type(body.v) == int || type(body.v) == double)", (n) => ({ v: n / 2 }), (n) => ({ v: `v${n}` })],
  ["bodySize >= 500", (n) => "x".repeat(500 + n), (n) => "x".repeat(n)],
])("the filter %s selects the group and nothing else", (where, bad, good) => {
  const [failed, others] = [bad, good].map((body) => Array.from({ length: 60 }, (_, n) => examine(wire(body(n)))));
  const top = new ComparedField();
  const [rows, otherRows] = [failed, others].map((list) => list.map((one) => rowOf(one, top)));
  expect(findFactors(rows, otherRows, "others")).toMatchObject([{ where, share: 1, baselineShare: 0 }]);
  expect([selectedBy(where, failed), selectedBy(where, others)]).toEqual([60, 0]);
});

test("a burst is a factor, and an even spread is none", () => {
  const random = seeded(1);
  const top = new ComparedField();
  const failing = (everyMs: number) =>
    Array.from({ length: 50 }, (_, n) =>
      examine(messageOf(order(random, n), "rejected", new Date(1_750_000_000_000 + n * everyMs))),
    );
  const [burst, even] = [failing(1000), failing(600_000)];
  const [burstRows, evenRows] = [burst, even].map((list) => list.map((one) => rowOf(one, top)));
  const factor = findBurst(burstRows, evenRows);
  expect(factor).toMatchObject({ count: 50, baselineShare: 0.02 });
  expect([selectedBy(factor.where, burst), selectedBy(factor.where, even)]).toEqual([50, 1]);
  expect(findBurst(evenRows, burstRows)).toBeUndefined();
});

test("a sample stays bounded, counts every message and keeps a small group whole", () => {
  const sample = new Sample();
  const body = JSON.stringify({ list: Array.from({ length: 99 }, (_, n) => n) });
  const [large, small] = [examine(wire(body)), examine(wire(body, {}))];
  for (let n = 0; n < 6000; n++) sample.add(n % 100 === 0 ? small : large);
  const [kept, thinned] = [...sample.groups.values()];
  expect([kept.count, kept.rows.length, thinned.count]).toEqual([60, 60, 5940]);
  expect(thinned.rows.length).toBeLessThan(2500);
  expect(thinned.rows.length).toBeGreaterThan(1500);
});
