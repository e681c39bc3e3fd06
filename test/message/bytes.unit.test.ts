import fc from "fast-check";
import { expect, test } from "vitest";
import { copyBytes, TextReader } from "../../src/message/bytes.js";
import { FieldTable } from "../../src/message/field-table.js";
import { decodeValue, encodeField, encodeValue, sizedValue } from "../../src/message/field-value.js";

const SEEDED = { seed: 20, numRuns: 300 };

test("a text reader gives what Buffer gives, whatever it has read before", () => {
  const reader = new TextReader();
  // "Aa" and "BB" have one hash, and 0xe9 is the code of "é" but not its UTF-8.
  const part = fc.constantFrom([0x41, 0x61], [0x42, 0x42], [0xc3, 0xa9], [0xe9], [0xef, 0xbf, 0xbd], [0]);
  const inputs = fc.array(fc.array(part, { maxLength: 5 }), { minLength: 20 });
  const check = (texts: (readonly number[])[][]): void => {
    for (const parts of texts) {
      const bytes = Buffer.from([1, ...parts.flat(), 2]);
      expect(reader.read(bytes, 1, bytes.length - 1)).toBe(bytes.toString("utf8", 1, bytes.length - 1));
    }
  };
  fc.assert(fc.property(inputs, check), SEEDED);
});

test("short and long copies move the same bytes as Buffer does", () => {
  const source = Buffer.from(Array.from({ length: 200 }, (_, index) => index + 1));
  for (let end = 3; end <= source.length; end++) {
    const [ours, plain] = [Buffer.alloc(210), Buffer.alloc(210)];
    expect(copyBytes(source, 3, end, ours, 5)).toBe(5 + source.copy(plain, 5, 3, end));
    expect(ours).toEqual(plain);
  }
});

test("a header gets the value that it is set to, whatever it was set to before", () => {
  const entry = fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom<unknown>("1", "2", 1, "", null));
  const check = ([name, value]: [string, unknown]): void => {
    const table = FieldTable.empty.with({ [name]: value });
    expect(table.toBytes().subarray(4)).toEqual(encodeField(name, value).bytes);
  };
  fc.assert(fc.property(entry, check), SEEDED);
});

test("a 64-bit integer is a number only where that is exact", () => {
  const nearEdge = fc.bigInt(-3n, 3n).chain((step) => fc.constantFrom(2n ** 53n + step, step - 2n ** 53n));
  const check = (value: bigint): void => {
    expect(decodeValue(encodeValue(value))).toBe(Number.isSafeInteger(Number(value)) ? Number(value) : value);
  };
  fc.assert(fc.property(fc.oneof(nearEdge, fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)), check), SEEDED);
});

test("a nested value cannot reach into the header that follows it", () => {
  const cut = sizedValue("A", encodeValue("four").subarray(0, -2));
  const table = FieldTable.read(Buffer.concat([Buffer.from("\x01a"), cut, encodeField("b", "more").bytes]));
  expect(() => table.get("a")).toThrow("cut short");
  expect(table.get("b")).toBe("more");
});
