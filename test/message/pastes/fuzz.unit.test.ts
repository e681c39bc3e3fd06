import fc from "fast-check";
import { expect, test } from "vitest";
import { explain } from "../../../src/message/explain.js";
import { BARE, QUOTING } from "./printers.js";
import { decode, sample, samplesIn } from "./samples.js";

const seed = 20260921;
const SAMPLES = [...samplesIn(""), ...samplesIn("printers/")].map(sample);

const plainName = fc.stringMatching(/^[a-zA-Z0-9é][a-zA-Z0-9é._/#*-]{0,12}$/);
const anyName = fc.string({ unit: fc.constantFrom(..."ab1 .:,=>'\"`\\[]{}()é日😀"), minLength: 1, maxLength: 10 });

function deaths(name) {
  const death = fc.record({
    queue: name,
    reason: fc.constantFrom("rejected", "expired", "maxlen", "delivery_limit"),
    count: fc.integer({ min: 1, max: Number.MAX_SAFE_INTEGER }),
    exchange: fc.oneof(fc.constant(""), name),
    routingKeys: fc.array(name, { minLength: 1, maxLength: 4 }),
    time: fc.integer({ min: 1e9, max: 4e9 }).map((seconds) => new Date(seconds * 1000).toISOString()),
    originalExpiration: fc.option(fc.nat().map(String)),
  });
  return fc.array(death, { minLength: 1, maxLength: 4 });
}

const headersOf = (entries) => ({
  "x-death": entries.map(({ routingKeys, time, originalExpiration, ...rest }) => ({
    ...rest,
    "routing-keys": routingKeys,
    time: new Date(time),
    ...(originalExpiration === null ? {} : { "original-expiration": originalExpiration }),
  })),
  "x-first-death-queue": entries[0].queue,
});

test.each([
  ...Object.entries(QUOTING).map(([form, print]) => [form, print, anyName]),
  ...Object.entries(BARE).map(([form, print]) => [form, print, plainName]),
])("random deaths printed as %s read back equal", (_, print, name) => {
  fc.assert(
    fc.property(deaths(name), (entries) => {
      expect(decode(print(headersOf(entries))).map((message) => message.deaths)).toEqual([entries]);
    }),
    { seed, numRuns: process.env.LAZARET_TEST_FULL ? 300 : 100 },
  );
});

test("a damaged paste is read and explained without an error", () => {
  const pieces = [..."[]{}()\"'`\\,:=\n\t ", "map[", "=>", "...", "Array (", "__proto__", "x-death", "9e999", "\0"];
  const edit = fc.tuple(fc.nat(), fc.nat(30), fc.constantFrom("", ...pieces));
  fc.assert(
    fc.property(fc.constantFrom(...SAMPLES), fc.array(edit, { minLength: 1, maxLength: 8 }), (original, edits) => {
      const text = edits.reduce((before, [place, length, piece]) => {
        const at = place % (before.length + 1);
        return before.slice(0, at) + piece + before.slice(at + length);
      }, original);
      for (const message of decode(text)) {
        expect(JSON.parse(JSON.stringify(message))).toEqual(message);
        expect(explain(message).summary).toMatch(/message/);
      }
    }),
    { seed, numRuns: process.env.LAZARET_TEST_FULL ? 1000 : 250 },
  );
});

test.each(samplesIn("").filter((name) => name !== "management-ui.txt"))(
  "%s cut off anywhere gives true values or null, and says so",
  (name) => {
    const text = sample(name).trimEnd();
    const [whole] = decode(text);
    for (let length = 1; length < text.length; length++) {
      for (const { deaths, notes } of decode(text.slice(0, length))) {
        if (JSON.stringify(deaths) !== JSON.stringify(whole.deaths)) expect(notes.join()).toContain("cut off");
        for (const [index, death] of deaths.entries()) {
          for (const [key, value] of Object.entries(death)) {
            expect([null, whole.deaths[index][key]], `${key} at ${length}`).toContainEqual(value);
          }
        }
      }
    }
  },
);

// At this size, work that grew with the square of the input would not finish.
test.each([
  "[",
  "(",
  "{ ",
  '"',
  "'",
  "\\",
  '{"',
  '{\\"',
  "{a=\n",
  "map[a:\n",
  "a:\n",
  "\n ",
  "x,\n",
  "Array (",
  "[1] ",
])("300 kB of %j holds no message", (piece) => {
  for (const start of ["", '{"a":"', "{a=b", "map[a:b", "Array ( [a] => b"]) {
    const outcome = () => {
      try {
        return decode(start + piece.repeat(300_000 / piece.length));
      } catch (error) {
        expect(error.message).toContain("nested more than 64");
        return [];
      }
    };
    expect(outcome()).toEqual([]);
  }
});
