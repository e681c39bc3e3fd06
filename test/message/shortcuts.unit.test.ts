import fc from "fast-check";
import { expect, test } from "vitest";
import { timeOrNull } from "../../src/message/deaths.js";
import { Examined } from "../../src/message/examined.js";
import { UNKNOWN_FAILURE } from "../../src/message/failure.js";
import { FieldTable } from "../../src/message/field-table.js";
import { encodeField } from "../../src/message/field-value.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { computeGroup, groupOf } from "../../src/message/group.js";
import { Properties } from "../../src/message/properties.js";
import { show } from "../../src/message/shown.js";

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

test("a whole body is shown as JSON exactly where a filter can read it as JSON", () => {
  const part = fc.constantFrom(...'{}[]",:-+.eE01 \t\n\\u', '"a"', '"__proto__"', "null", "1e999", "\ufeff", "\x7f");
  const damaged = fc
    .tuple(fc.json(), fc.nat(30), fc.string({ unit: part, maxLength: 2 }))
    .map(([json, at, added]) => json.slice(0, at) + added + json.slice(at));
  const nested = fc.constantFrom(498, 100_000).map((depth) => "[".repeat(depth) + "]".repeat(depth));
  const texts = fc.oneof(
    { arbitrary: fc.oneof(damaged, fc.string({ unit: part, maxLength: 6 })), weight: 300 },
    nested,
  );
  fc.assert(
    fc.property(texts, (text) => {
      const message = { exchange: "", routingKey: "q", properties: Properties.empty, body: Buffer.from(text) };
      const examined = new Examined(message, "q", NO_FORMATS);
      expect(show(examined, Number.POSITIVE_INFINITY).body.kind === "json").toBe(examined.json !== undefined);
    }),
    SEEDED,
  );
});

test("headers are sorted as Array.sort does it, whether few or many, and also where names repeat", () => {
  const names = fc.array(fc.string({ unit: fc.constantFrom(..."abé"), maxLength: 3 }), { maxLength: 60, size: "max" });
  fc.assert(
    fc.property(names, (all) => {
      const table = FieldTable.read(Buffer.concat(all.map((name, index) => encodeField(name, index).bytes)));
      const sorted = table.sorted(
        (name) => name !== "a",
        (a, b) => a.name < b.name,
      );
      const expected = table.fields.filter(({ name }) => name !== "a").sort((a, b) => (a.name < b.name ? -1 : 1));
      expect(sorted.map((field) => field.decode())).toEqual(expected.map((field) => field.decode()));
    }),
    { ...SEEDED, numRuns: 500 },
  );
});
