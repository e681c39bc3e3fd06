import fc from "fast-check";
import { expect, test } from "vitest";
import { timeOrNull } from "../../src/message/deaths.js";
import { UNKNOWN_FAILURE } from "../../src/message/failure.js";
import { computeGroup, groupOf } from "../../src/message/group.js";

const SEEDED = { seed: 20, numRuns: 3000 };

test("a remembered group is the one that would be computed", () => {
  const words = [..."-_.:@+,# \né٣aZ", "[masked]", "deadbeef", "cus_AbCdEfGhIj", "x".repeat(99), "y ".repeat(495)];
  // Each `null` is a place where the two messages have different ids.
  const parts = fc.array(fc.option(fc.constantFrom(...words), { freq: 3 }), { maxLength: 8 });
  const ids = fc.array(fc.constantFrom("1", "23", "4f-a", "5@b.c", "6é", "7".repeat(120)), {
    minLength: 2,
    maxLength: 2,
  });
  const name = fc.constantFrom(null, "", "-", "1:a", "a", "undecodable");
  fc.assert(
    fc.property(parts, ids, name, name, name, (template, both, failedQueue, errorType, reason) => {
      for (const errorMessage of [null, ...both.map((id) => template.map((part) => part ?? id).join(""))]) {
        const failure = { ...UNKNOWN_FAILURE, failedQueue, errorType, reason, errorMessage };
        expect(groupOf(failure)).toEqual(computeGroup(failure));
      }
    }),
    SEEDED,
  );
});

test("an ISO time is read as a Date reads it, also where its day or hour does not exist", () => {
  const two = (max: number) => fc.nat(max).map((n) => String(n).padStart(2, "0"));
  const year = fc.constantFrom("0000", "1900", "2024", "2026", "9999");
  const day = fc.oneof(two(32), fc.constantFrom("29", "30", "31"));
  fc.assert(
    fc.property(year, two(13), day, two(25), two(61), two(61), (y, month, d, hour, minute, second) => {
      const text = `${y}-${month}-${d}T${hour}:${minute}:${second}.000Z`;
      expect(timeOrNull(text)).toBe(new Date(text).toJSON());
    }),
    SEEDED,
  );
});

test("a Date is written as toISOString writes it, whichever came before it", () => {
  fc.assert(
    fc.property(fc.date(), fc.integer({ min: -90_000_000, max: 90_000_000 }), (first, step) => {
      for (const time of [first, new Date(first.getTime() + step)]) expect(timeOrNull(time)).toBe(time.toJSON());
    }),
    SEEDED,
  );
});
