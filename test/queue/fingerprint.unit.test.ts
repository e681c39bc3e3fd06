import fc from "fast-check";
import { expect, test } from "vitest";
import { tailCopy } from "../../src/message/copy.js";
import { FieldTable } from "../../src/message/field-table.js";
import { Properties } from "../../src/message/properties.js";
import { makeSendable } from "../../src/message/sendable.js";
import { FingerprintSet, fingerprint } from "../../src/queue/fingerprint.js";

function message(n: number, { userId, ...headers }: Record<string, unknown> = {}) {
  const properties = Properties.empty.with({ userId, headers: FieldTable.empty.with(headers) });
  return { exchange: "", routingKey: "q", properties, body: Buffer.from(String(n)) };
}

test("a set gives each message as often as it was added, the earliest first", () => {
  const numbers = fc.array(fc.nat(400), { maxLength: 1500, size: "max" });
  const property = fc.property(numbers, numbers, (added, asked) => {
    const set = new FingerprintSet();
    for (const n of added) set.add(fingerprint(message(n)));
    const left: (number | null)[] = [...added];
    for (const n of asked) {
      const at = left.indexOf(n);
      if (at >= 0) left[at] = null;
      expect(set.take(message(n))).toBe(at < 0 ? undefined : at);
    }
    expect(set.size).toBe(left.filter((n) => n !== null).length);
  });
  fc.assert(property, { seed: 1, numRuns: 5 });
});

test("user_id and CC tell messages apart, also once a tail copy has moved them into other headers", () => {
  const twins = [{}, { userId: "ann" }, { userId: "bob" }, { CC: ["a"] }, { CC: ["b"] }].map((own) => message(1, own));
  const copies = twins.map((twin) => makeSendable(tailCopy(twin, twin), { user: "eve", propertyBytes: 100_000 }));
  expect(new Set(twins.map(fingerprint)).size).toBe(5);
  expect(copies.map(fingerprint)).toEqual(twins.map(fingerprint));
});

test("a fingerprint that a job stored in version 1 still finds its message", () => {
  const set = new FingerprintSet();
  set.add("96e3c847532389a332f5f4b7");
  expect([set.take(message(2)), set.take(message(1, { userId: "ann", tenant: "a" }))]).toEqual([undefined, 0]);
});
