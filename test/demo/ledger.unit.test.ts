import { expect, test } from "vitest";
import { ledgerOf } from "../../src/demo/story.js";

test.each([
  ["each order is in one place", ["a", "b"], ["c"], true, []],
  ["an order is nowhere", ["a"], ["c"], false, ["b"]],
  ["a duplicate makes up for a loss", ["a"], ["c", "c"], false, ["b"]],
  ["an order is both handled and parked", ["a", "b", "c"], ["c"], false, []],
])("the ledger when %s", (_, handled, parked, balanced, missing) => {
  const ledger = ledgerOf({ published: ["a", "b", "c"], handled, parked }, { retried: 0, replayed: 0 });
  expect(ledger).toMatchObject({ balanced, missing });
});
