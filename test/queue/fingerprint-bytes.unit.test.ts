import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { readDeaths } from "../../src/message/deaths.js";
import { FieldTable } from "../../src/message/field-table.js";
import { arrivalKeyOf, type WireMessage } from "../../src/message/message.js";
import { Properties } from "../../src/message/properties.js";
import { fingerprint } from "../../src/queue/fingerprint.js";

const LEFT_OUT = ["lazaret-scan-id", "lazaret-arrival-key", "lazaret-removed-user-id", "x-delivery-count", "BCC"];

/** Version 2 as jobs have stored it, hashed part by part. */
function stored(message: WireMessage): string {
  const { headers } = message.properties;
  const { userId, timestamp, ...values } = message.properties.values();
  const deaths = readDeaths(headers.toObject());
  const hash = createHash("sha256").update(JSON.stringify([arrivalKeyOf(message), values, Number(timestamp), deaths]));
  const steady = headers.fields.filter(({ name }) => ![...LEFT_OUT, "CC", "x-death"].includes(name));
  for (const { bytes } of steady.sort((a, b) => (a.name < b.name ? -1 : 1))) hash.update(bytes);
  const cc = headers.has("CC") ? JSON.stringify([headers.get("CC")].flat()) : undefined;
  hash.update(message.body).update(JSON.stringify([userId ?? headers.text("lazaret-removed-user-id"), cc]));
  return hash.digest("hex").slice(0, 16);
}

test("a fingerprint is the one that jobs have stored, for small and large bodies", () => {
  const text = fc.string({ unit: "grapheme", maxLength: 8 });
  const time = fc.date({ min: new Date(0), noInvalidDate: true });
  const some = <T extends object>(model: { [K in keyof T]: fc.Arbitrary<T[K]> }) =>
    fc.record(model, { requiredKeys: [] });
  const values = some({ userId: text, timestamp: time, messageId: text, appId: text, priority: fc.nat(9) });
  const named = fc.dictionary(fc.oneof(text, fc.constantFrom("CC", ...LEFT_OUT)), text);
  const deaths = some({ "x-death": fc.array(some({ queue: text, count: fc.nat(), time }), { maxLength: 3 }) });
  const size = fc.oneof(fc.nat(1000), fc.integer({ min: 31_000, max: 33_000 }));
  const property = fc.property(values, named, deaths, size, text, (own, others, death, bytes, routingKey) => {
    const { bytes: wire } = Properties.empty.with({ ...own, headers: FieldTable.empty.with({ ...others, ...death }) });
    const body = Buffer.alloc(bytes, `${routingKey}.`);
    const message = { exchange: "", routingKey, properties: new Properties(wire), body };
    expect(fingerprint(message)).toBe(stored(message));
  });
  fc.assert(property, { seed: 20, numRuns: 500 });
});
