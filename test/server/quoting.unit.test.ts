import fc from "fast-check";
import { expect, test } from "vitest";
import { Mask } from "../../src/auth/mask/mask.js";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { parked, wire } from "./letters.js";

const mask = new Mask({ fields: ["email", "name", "card.number"], headers: ["authorization"] });
const seen = (message) => new Examined(mask.apply(message, "orders.dlq"), "orders.dlq", NO_FORMATS);
const errorOf = (body, error, headers = {}) => seen(wire(body, parked(error, headers))).decoded.failure.errorMessage;

const hex = (number, width) => number.toString(16).padStart(width, "0");
const eachForeign = (spell) => (text) => text.replace(/[^\0-\x7f]/gu, (one) => spell(one.codePointAt(0), one));
const eachByte = (spell) => eachForeign((_, one) => [...Buffer.from(one)].map(spell).join(""));
const jsonAscii = (text) => text.replace(/[^\0-\x7f]/g, (unit) => `\\u${hex(unit.charCodeAt(0), 4)}`);

const PARTS = {
  whole: (value) => value,
  trimmed: (value) => value.trim(),
  "its first word": (value) => value.trim().split(/[ @.-]/)[0],
  "without its first word": (value) => value.trim().replace(/^[^ @.-]+./, ""),
  "without separators": (value) => value.replace(/[ @.-]/g, ""),
  "its start": (value) => [...value.trim()].slice(0, 11).join(""),
  "its end": (value) => [...value.trim()].slice(-11).join(""),
};
const FORMS = {
  same: (text) => text,
  upper: (text) => text.toUpperCase(),
  lower: (text) => text.toLowerCase(),
  decomposed: (text) => text.normalize("NFD"),
  "without accents": (text) => text.normalize("NFD").replace(/\p{M}/gu, ""),
};
const ESCAPES = {
  none: (text) => text,
  json: jsonAscii,
  "json twice": (text) => JSON.stringify(jsonAscii(text)).slice(1, -1),
  python: eachForeign((n) => (n < 256 ? `\\x${hex(n, 2)}` : n < 65536 ? `\\u${hex(n, 4)}` : `\\U${hex(n, 8)}`)),
  "python bytes": eachByte((byte) => `\\x${hex(byte, 2)}`),
  octal: eachByte((byte) => `\\${byte.toString(8)}`),
  rust: eachForeign((n) => `\\u{${hex(n, 1)}}`),
  url: encodeURIComponent,
  form: (text) => new URLSearchParams({ v: text }).toString().slice(2),
  html: eachForeign((n) => `&#${n};`),
  "html in hex": eachForeign((n) => `&#x${hex(n, 1)};`),
};

test("no letter of a value is left, however an error quotes it", () => {
  const word = fc.string({ unit: fc.constantFrom(..."bcdfgXYZ0189ëÅñżЖλ山𠮷"), minLength: 4, maxLength: 12 });
  const values = fc
    .tuple(fc.array(word, { minLength: 2, maxLength: 4 }), fc.constantFrom(" ", ".", "-", "@"), fc.boolean())
    .map(([words, between, padded]) => (padded ? ` ${words.join(between)} ` : words.join(between)));
  const oneOf = (ways) => fc.constantFrom(...Object.keys(ways));
  fc.assert(
    fc.property(values, oneOf(PARTS), oneOf(FORMS), oneOf(ESCAPES), (name, part, form, escaping) => {
      const quoted = ESCAPES[escaping](FORMS[form](PARTS[part](name)));
      const error = errorOf({ name }, `no user '${quoted}' here`);
      // After the start of a long value, the rest of the text goes too.
      expect(error.replace(/\[masked\]|%20|%40|[ +@.-]/g, "")).toMatch(/^nouser'('here)?$/);
    }),
    { seed: 14, numRuns: 1000 },
  );
});

test("a token is hidden without its scheme", () => {
  expect(errorOf({}, "token s3cr3t expired", { authorization: "Bearer s3cr3t" })).toBe("token [masked] expired");
});

test.each([
  ["order number: 13", "order number: 13"],
  ["the card failed for order number: 13", "the card failed for order number: 13"],
  ["card number: 4111", "card number: [masked]"],
  ["bad card.number=4111", "bad card.number= [masked]"],
  ["{'card': {'cvc': 1, 'number': '4111'}}", "{'card': {'cvc': 1, 'number': [masked]"],
  ['<card kind="visa"><number>4111', '<card kind="visa"><number> [masked]'],
])("under the rule card.number, %j reads %j", (error, expected) => {
  expect(errorOf({}, error)).toBe(expected);
});

test("a key in the text of the rule's parent field is hidden", () => {
  expect(seen(wire({ card: "number=4111" })).json).toEqual({ card: "number= [masked]" });
});

test("a word of an address hides neither a queue's name nor a header's", () => {
  const { failure } = seen(wire({ email: "orders.error@shop.com" }, parked("a.com is down"))).decoded;
  expect(failure).toMatchObject({ failedQueue: "orders", originalExchange: "shop", errorMessage: "a.com is down" });
});

test("a text that is too long to search is hidden whole", () => {
  const message = wire("x ".repeat(2 ** 21 + 1), { authorization: "Bearer s3cr3t" });
  expect(new Mask({ fields: [], headers: ["authorization"] }).apply(message, null).body.toString()).toBe("[masked]");
});
