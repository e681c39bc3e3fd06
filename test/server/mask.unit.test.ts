import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Mask } from "../../src/auth/mask/mask.js";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { Properties } from "../../src/message/properties.js";
import { propertyBytes } from "../support/wire.js";
import { parked, wire } from "./letters.js";

const SECRET = "Rumpelstiltskin";
const mask = new Mask({ fields: ["surname", "card.number"], headers: ["X-Api-Key"] });
const apply = (message, by = mask) => by.apply(message, "orders.dlq");
const base64 = (content) => Buffer.from(content).toString("base64");
const json = JSON.stringify;
const inner = json({ surname: SECRET });

/** All of a message as text, with whatever looks like base64 or gzip opened. */
function everything(message) {
  const examined = new Examined(message, "orders.dlq", NO_FORMATS);
  const text = [message.routingKey, message.properties.bytes, examined.body.bytes, json(examined.decoded)].join(" ");
  const opened = text
    .match(/[A-Za-z0-9+/]{8,}=*/g)
    .map((run) => new Examined(wire(Buffer.from(run, "base64")), null, NO_FORMATS).body.bytes);
  return [text, ...opened].join(" ").toLowerCase();
}

const easyNetQ = (Message, Headers = {}) =>
  wire(
    { Queue: "orders", Exception: `System.Exception: no ${SECRET}`, Message, BasicProperties: { Headers } },
    {},
    { type: "EasyNetQ.SystemMessages.Error" },
  );

test.each(
  Object.entries({
    "a field at any depth": wire({ a: [{ b: { SurName: SECRET } }] }),
    "a path through a list": wire({ card: [{ number: SECRET }] }),
    "all that is inside a field": wire({ surname: { parts: [SECRET] } }, parked(`no ${SECRET}`)),
    "the first of two equal keys": wire(`{"surname":"${SECRET}","surname":null}`),
    "a key written with escapes": wire(`{"\\u0073urname":"${SECRET}"}`),
    "a field under __proto__": wire(`{"__proto__":${inner}}`),
    "a body after a byte order mark": wire(`\uFEFF${inner}`),
    "the error, the key and the properties": {
      ...wire(inner, parked(`no ${SECRET.toUpperCase()}`), { messageId: SECRET }),
      routingKey: `a.${SECRET}`,
    },
    "a copy in another field, or as a key": wire({ note: `for ${SECRET}`, [SECRET]: 1, surname: SECRET }),
    "a long value that the error quotes in part": wire(
      { surname: SECRET.repeat(20) },
      parked(`no ${SECRET.repeat(10)}...`),
    ),
    "a gzip body": wire(gzipSync(inner)),
    "JSON in a string": wire({ payload: json({ again: inner }) }),
    "gzip in base64": wire({ payload: base64(gzipSync(inner)) }),
    "a printed object in a string": wire({ command: `O:1:"A":1:{s:7:"surname";s:15:"${SECRET}";}` }),
    "a header, also in the body and the error": wire(
      { key: SECRET },
      parked(SECRET, { "x-api-key": Buffer.from(SECRET) }),
    ),
    "a header inside a table": wire({}, parked("x", { original: [{ "x-api-key": SECRET }] })),
    "a header in Kicks' envelope": wire(
      {},
      { retry_info: json({ num_attempts: 1, error: SECRET, properties: { headers: { "x-api-key": SECRET } } }) },
    ),
    "a body in EasyNetQ's envelope": easyNetQ(inner),
    "a base64 body in EasyNetQ's envelope": easyNetQ(base64(inner)),
    "a typed header in EasyNetQ's envelope": easyNetQ("{}", { "x-api-key": { Type: 14, Value: base64(SECRET) } }),
  }),
)("hides %s", (_, message) => {
  expect(everything(message)).toContain(SECRET.toLowerCase());
  const seen = apply(message);
  expect(everything(seen)).not.toContain(SECRET.toLowerCase());
  expect(seen.withheld).toBe(false);
});

test.each(
  Object.entries({
    XML: wire(`<n>${SECRET}</n>`, parked(`cannot read ${SECRET}`)),
    "broken JSON, which its error quotes": wire(
      `{"surname":"${SECRET}`,
      parked(`Unexpected end of "${SECRET.slice(0, 12)}"...`),
    ),
    "nearly JSON": wire(`{"a": ${SECRET}}`),
    "binary data": wire(Buffer.from(`\0${SECRET}`)),
    "XML in an envelope": easyNetQ(`<n>${SECRET}</n>`),
    "JSON nested too deep": wire(`${"[".repeat(100)}${inner}${"]".repeat(100)}`),
    "more than can be searched": wire({
      a: Array(5).fill(base64(gzipSync(json({ pad: "x".repeat(2 ** 21) })))),
      b: SECRET,
    }),
  }),
)("withholds %s", (_, message) => {
  const seen = apply(message);
  expect(seen.withheld).toBe(true);
  expect(everything(seen)).not.toContain(SECRET.slice(0, 8).toLowerCase());
});

test("keeps the rest as it was written, and the group of an error that quotes an id", () => {
  const message = wire(
    '{ "id": 12345678901234567890.10, "card": {"number": 4111111111111111}, "number": 7 }',
    parked("card 4111111111111111 declined"),
  );
  const seen = new Examined(apply(message), "orders.dlq", NO_FORMATS);
  expect(seen.body.text).toBe('{ "id": 12345678901234567890.10, "card": {"number": "[masked]"}, "number": 7 }');
  expect(seen.decoded.failure).toMatchObject({ errorMessage: "card [masked] declined", failedQueue: "orders" });
  expect(seen.group).toEqual(new Examined(message, "orders.dlq", NO_FORMATS).group);
});

test("with only headers masked, a body that is not JSON stays", () => {
  const seen = apply(
    wire(`<a>${SECRET}</a>`, { "x-api-key": SECRET }),
    new Mask({ fields: [], headers: ["x-api-key"] }),
  );
  expect(seen.body.toString()).toBe("<a>[masked]</a>");
});

test("reads any headers, and leaves the bytes of those with nothing to hide", () => {
  fc.assert(
    fc.property(propertyBytes, (bytes) => {
      expect(apply({ ...wire({}), properties: new Properties(bytes) }).properties.bytes).toEqual(bytes);
    }),
  );
});
