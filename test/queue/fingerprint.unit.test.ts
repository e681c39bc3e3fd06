import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Census } from "../../src/queue/fingerprint.js";

const printOf = (n: number) => createHash("sha256").update(String(n)).digest().toString("latin1", 0, 12);

test("each roll gives a message as often as it was counted", () => {
  const numbers = fc.array(fc.nat(400), { maxLength: 1500, size: "max" });
  const property = fc.property(numbers, numbers, (added, asked) => {
    const census = new Census();
    for (const n of added) census.add(printOf(n));
    for (const wanted of [asked, added]) {
      const [roll, left] = [census.roll(), [...added]];
      const expected = wanted.map((n) => left.includes(n) && left.splice(left.indexOf(n), 1).length === 1);
      expect(wanted.map((n) => roll.take(printOf(n)))).toEqual(expected);
      expect(roll.isEmpty).toBe(left.length === 0);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 20 });
});
