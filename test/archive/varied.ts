import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { FieldTable } from "../../src/message/field-table.js";
import { Properties } from "../../src/message/properties.js";
import { SAMPLE_NAMES, sample } from "../dialects/samples.js";

/** Mostly the first, so that many messages differ from another in one respect only. */
const mostly = <T>(usual: T, ...rare: T[]) =>
  fc.oneof({ arbitrary: fc.constant(usual), weight: 12 }, { arbitrary: fc.constantFrom(...rare), weight: 1 });

const time = fc.integer({ min: 0, max: 3 }).map((seconds) => new Date(1_767_225_600_000 + 1000 * seconds));
const word = fc
  .array(fc.constantFrom(...'abkiKIZ017 %_-/"\\\n\u212a\u0130éÉΣß漢字😀', "order", "true"), {
    minLength: 3,
    maxLength: 9,
  })
  .map((parts) => parts.join(""));
const escaped = (text: string) => text.replace(/[\s\S]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

const body = fc.tuple(word, fc.nat(24), fc.nat(999)).map(([text, form, number]) => {
  const json = JSON.stringify({ text });
  const forms = [
    { body: `{"text":"${escaped(text)}"}` },
    { body: json.replaceAll("/", "\\/") },
    { body: `{"a":"\\n","n":${number}e3,"m":1e999}` },
    { body: gzipSync(json) },
    { body: Buffer.from(`\ufeff${json}`, "utf16le") },
    { body: Buffer.from(json, "utf16le"), contentType: "application/json; charset=utf-16" },
    { body: Buffer.from(json, "utf16le"), contentEncoding: "UTF-16LE" },
    { body: Buffer.concat([Buffer.of(0, 0xff, 0x80), Buffer.from(text)]) },
    { body: json.padStart(40_000) },
    { body: "" },
    { body: `{ "pattern":"a","data":${json}}` },
    { body: `{"queue_name":"other","actor_name":"a","options":{"retries":${number}}}` },
  ];
  const chosen = forms[form] ?? { body: json.padEnd(number) };
  return { ...chosen, body: Buffer.from(chosen.body) };
});

const death = (queue: string, reason: string) =>
  time.map((time) => ({ queue, reason, count: 1, time, exchange: "shop", "routing-keys": ["k"] }));
const deaths = fc.oneof(
  fc.tuple(death("orders", "rejected")),
  fc.tuple(death("wait", "expired"), death("orders", "rejected"), death("other", "rejected")),
);
const parked = fc.record({
  "lazaret-queue": mostly("orders", "other", "missing", "small"),
  "lazaret-parked-in": mostly("dlq", undefined),
  "lazaret-exchange": mostly("", "amq.topic"),
  "lazaret-routing-key": mostly("orders", "other"),
  "lazaret-reason": mostly("exhausted", "undecodable"),
  "lazaret-error-type": mostly("Boom", "Bang", undefined),
  "lazaret-error-message": fc
    .tuple(mostly("Order ", "Invoice ", "x".repeat(120), "é"), fc.nat(99_999))
    .map(([text, number]) => `${text}${number} failed`),
  "lazaret-failed-at": fc.tuple(time, mostly("Z", "+02:00")).map(([at, zone]) => at.toISOString().replace("Z", zone)),
});
const value = fc.oneof(word, word, word, fc.integer(), fc.boolean(), time, fc.double({ noNaN: true, min: -9, max: 9 }));
const own = fc.record({
  note: fc.oneof({ arbitrary: word, weight: 4 }, { arbitrary: value, weight: 1 }),
  nested: fc.record({ list: fc.array(value, { maxLength: 2 }) }),
  laravel: mostly<unknown>(undefined, { attempts: 2 }, { attemptz: 2 }),
});
const plain = fc
  .tuple(body, own, fc.option(parked, { freq: 3 }), fc.option(deaths, { freq: 2 }), fc.uuid(), mostly(0, 1, 2, 3))
  .map(([{ body, ...declared }, own, parked, deaths, id, form]) => {
    const headers = FieldTable.empty.with({ ...own, ...parked, "x-death": deaths ?? undefined });
    const messageId = [id, undefined, "", `${id}\0`][form];
    const properties = Properties.empty.with({ ...declared, messageId, headers, timestamp: new Date(86_400_000) });
    return { exchange: "dlx", routingKey: "dead", properties, body };
  });

/** Messages in every form that a search or a plan treats differently. The seed decides which. */
export function variedMessages(count: number, seed: number) {
  const frameworks = SAMPLE_NAMES.map(sample);
  const messages = [...frameworks, ...fc.sample(plain, { numRuns: count, seed, unbiased: true }), ...frameworks];
  return messages.map((message) => ({ ...message, redelivered: false }));
}
