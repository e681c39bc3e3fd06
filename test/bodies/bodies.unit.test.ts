import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { viewerRedactor } from "../../src/auth/mask/redactor.js";
import { Examined } from "../../src/message/examined.js";
import { show } from "../../src/message/shown.js";
import { bodiesSchema, loadBodyFormats } from "../../src/server/config/bodies.js";
import { parked, wire } from "../server/letters.js";
import { BODIES, bytes, EMAIL, FOLDER, ORDER, ORDER_JSON, PAYMENT } from "./samples.js";

const formats = { dialects: [], bodies: loadBodyFormats(bodiesSchema.parse(BODIES), FOLDER) };
const read = (body, queue = "orders.dlq", properties = {}) => new Examined(wire(body, {}, properties), queue, formats);
const viewer = viewerRedactor({ fields: ["email", "card.number"], headers: [] }, undefined, formats);

test("Protobuf is JSON with exact numbers and its defaults, also in gzip", () => {
  expect(show(read(ORDER), 1000).body).toMatchObject({ kind: "json", text: ORDER_JSON, bytes: ORDER.length });
  expect(read(gzipSync(ORDER)).json).toMatchObject({ id: 2n ** 64n - 1n, total_cents: 0n });
  expect(read(ORDER, "emails.dlq").body).toMatchObject({ text: null });
});

test("an Any is opened where its type is known, and reported where it is not", () => {
  const known = read(bytes`3a16 0a0f ${"x/shop.Customer"} 1203 0a01 ${"a"}`);
  expect(known.json).toMatchObject({ extra: { email: "a" } });
  expect(known.body.problem).toBeUndefined();
  expect(read(bytes`3a16 0a0f ${"x/shop.Stranger"} 1203 0a01 ${"a"}`).body.problem).toContain("does not describe");
});

test("Avro is JSON with exact numbers, and a union is its value", () => {
  const payment = {
    id: 2n ** 63n - 1n,
    parts: [-1n, 2n ** 53n + 1n],
    notes: { k: "/w==" },
    card: { number: "41119876" },
  };
  expect(read(PAYMENT, "payments").json).toEqual(payment);
});

test("the queue where a message failed decides before the queue that holds it", () => {
  const message = wire(ORDER, parked("no"));
  expect(new Examined(message, "payments", formats).body.schema).toBe("Protobuf shop.Order");
});

test.each([
  ["orders", ORDER.subarray(0, -4), "out of range"],
  ["orders", bytes`1001`, '"currency" was sent as another type'],
  ["orders", bytes`7801`, "none of the schema's fields"],
  ["payments", PAYMENT.subarray(0, -1), "ends too early"],
  ["payments", Buffer.concat([PAYMENT, bytes`00`]), "goes on after"],
  ["payments", bytes`02 feffffff0f`, "more items"],
])("a body that does not fit says so, shows its bytes and is withheld: %s %#", (queue, body, why) => {
  const problem = expect.stringContaining(why);
  expect(show(read(body, queue), 1000).body).toMatchObject({ kind: "binary", text: body.toString("base64"), problem });
  expect(viewer.examine(wire(body, {}), queue).message.withheld).toBe(true);
});

test("any bytes give JSON or a problem", () => {
  const check = (body, queue) => {
    const seen = read(Buffer.from(body), queue);
    return seen.json !== undefined || seen.body.problem !== undefined;
  };
  fc.assert(fc.property(fc.uint8Array({ maxLength: 30 }), fc.constantFrom("orders", "payments"), check), {
    seed: 1,
    numRuns: 2000,
  });
});

test("a viewer sees decoded fields masked, in the error too", () => {
  const seen = viewer.examine(wire(ORDER, parked(`no mailbox ${EMAIL}`)), "orders.dlq");
  expect(seen.json).toMatchObject({ id: 2n ** 64n - 1n, customer: { email: "[masked]" } });
  expect(seen.decoded.failure.errorMessage).toBe("no mailbox [masked]");
  expect(seen.message.body.includes(EMAIL)).toBe(false);
  expect(viewer.examine(wire(PAYMENT, {}), "payments").json).toMatchObject({ card: { number: "[masked]" } });
});

test("fields that the schema lacks are reported, and withhold the body from a viewer", () => {
  const newer = Buffer.concat([ORDER, bytes`7801`]);
  expect(read(newer).body).toMatchObject({ text: ORDER_JSON, problem: expect.stringContaining("does not describe") });
  expect(viewer.examine(wire(newer, {}), "orders").message.withheld).toBe(true);
});

const TEXT = '{"city":"Zürich","email":"ada"}';
const utf16 = (text = TEXT) => Buffer.from(text, "utf16le");

test.each([
  [Buffer.from(TEXT, "latin1"), { contentType: 'application/json; charset="ISO-8859-1"' }],
  [Buffer.from(TEXT, "latin1"), { contentEncoding: "latin-1" }],
  [gzipSync(utf16()), { contentEncoding: "gzip:UTF-16LE" }],
  [utf16(), { contentType: "text/plain;charset=utf-16" }],
  [utf16().swap16(), { contentEncoding: "UTF-16" }],
  [utf16(`\uFEFF${TEXT}`).swap16(), {}],
  [Buffer.from(TEXT), { contentEncoding: "ISO-8859-1" }],
  [Buffer.from(TEXT), { contentEncoding: "utf-16" }],
  [Buffer.from(TEXT), { contentEncoding: "binary" }],
])("text is read and masked in its charset: %#", (body, properties) => {
  expect(read(body, "emails", properties).body.text).toBe(TEXT);
  expect(viewer.examine(wire(body, {}, properties), "emails").json).toEqual({ city: "Zürich", email: "[masked]" });
});

test("windows-1252 has a euro sign", () => {
  expect(read(bytes`80`, "emails", { contentEncoding: "windows-1252" }).body.text).toBe("€");
});

test("a schema may have a BOM and CRLF, and one that is wrong is refused by name", () => {
  const folder = mkdtempSync(join(tmpdir(), "lazaret-bodies-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const copy = (from, to) =>
    writeFileSync(join(folder, to), `\uFEFF${readFileSync(join(FOLDER, from), "utf8").replaceAll("\n", "\r\n")}`);
  copy("shop/customer.proto", "c.proto");
  copy("shop/order.proto", "o.proto");
  copy("payment.avsc", "p.avsc");
  const load = (entry) => () => loadBodyFormats([{ queues: ["*"], ...entry }], folder)[0].name;
  expect(load({ protobuf: { file: "c.proto", type: "shop.Customer" } })()).toBe("Protobuf shop.Customer");
  expect(load({ avro: { file: "p.avsc", type: "shop.Card" } })()).toBe("Avro shop.Card");
  expect(load({ protobuf: { file: "c.proto", type: "shop.Order" } })).toThrow('no message "shop.Order"');
  expect(load({ protobuf: { file: "o.proto", type: "shop.Order" } })).toThrow('the import "shop/customer.proto"');
  expect(load({ avro: { file: "none.avsc" } })).toThrow(/bodies\[0\].*none.avsc: there is no such file/);
});
