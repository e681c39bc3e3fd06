import { expect, test } from "vitest";
import { describeFailure } from "../../src/alerts/channels/channel.js";
import { topFailureAmong } from "../../src/monitor/look.js";
import { cursorOf, positionOf } from "../../src/server/count-cursor.js";
import { slowTest } from "../support/slow.js";
import { parked, wire } from "./letters.js";
import { service } from "./service.js";

const queue = "orders.dlq";

test("the oldest is the earliest open failure, in whatever order they were archived", async () => {
  const times = [60_000, 5 * 86_400_000].map((ago) => new Date(Date.now() - ago).toISOString());
  const letters = times.map((at, n) => wire({ n }, parked("no total", { "lazaret-failed-at": at })));
  const { operator } = await service({ letters });
  const oldest = async () => (await operator.get("/api/queues")).queues[0]?.oldestAt;
  await expect.poll(oldest, { timeout: 20_000 }).toBe(times[1]);
  await operator.post("/api/discards", { queue, selection: { where: "body.n == 1" } });
  await expect.poll(oldest, { timeout: 20_000 }).toBe(times[0]);
});

test("an alert says among how many messages a look found its top failure", () => {
  const group = { id: "08b53c0a", failedQueue: null, errorType: "CardError", pattern: null, reason: null, count: 70 };
  expect(describeFailure(topFailureAmong([group], 100))).toBe("CardError, among the first 100");
});

test("a count that takes several steps sums them", async () => {
  // A step ends at 32 MiB of selected messages.
  const large = Array.from({ length: 5 }, () => wire({ coupon: "A", pad: "x".repeat(9 * 2 ** 20) }));
  const { viewer } = await service({ letters: [wire({}), wire({}), ...large, wire({})] });
  const first = await viewer.get("/api/count", { queue, search: "coupon" });
  expect(first).toMatchObject({ cursor: expect.any(String) });
  let last = first;
  while (last.cursor) last = await viewer.get("/api/count", { queue, search: "coupon", cursor: last.cursor });
  expect(last).toMatchObject({ selected: 5, scanned: 8 });
});

test("a count's warnings and typos are about all its steps", async () => {
  const { viewer } = await service({ letters: [wire({}), wire({}), wire({})] });
  const after = (unseen: number[]) => {
    const counts = { seen: 100, inGroup: 100, timeless: 0, tested: 100, undecided: 80, selected: 0 };
    const position = { after: "3", tally: { counts, whyUndecided: "No such key: coupon", unseen } };
    expect(positionOf(cursorOf(position))).toEqual(position);
    return viewer.get("/api/count", { queue, where: 'body.coupon == "B"', cursor: cursorOf(position) });
  };
  expect(await after([])).toMatchObject({ scanned: 102, undecided: 82, warnings: [expect.stringContaining(": 82 (")] });
  await expect(after([0])).rejects.toThrow(/400.*None of the 102 messages has body.coupon/);
  await expect(viewer.get("/api/count", { queue, cursor: "7" })).rejects.toThrow(/400.*not of a count/);
});

slowTest(
  "of 20,000 messages, the 19,980 that lack a key are counted, and a typo is named",
  { timeout: 120_000 },
  async () => {
    const letters = Array.from({ length: 20_000 }, (_, n) => wire(n % 1000 === 0 ? { coupon: "A" } : { n }));
    const { viewer } = await service({ letters });
    const count = async (where: string) => {
      let last = await viewer.get("/api/count", { queue, where });
      while (last.cursor) last = await viewer.get("/api/count", { queue, where, cursor: last.cursor });
      return last;
    };
    expect(await count('body.coupon == "A"')).toMatchObject({ selected: 20, scanned: 20_000, undecided: 19_980 });
    await expect(count('body.cupon == "A"')).rejects.toThrow("None of the 20000 messages has body.cupon");
  },
);
