import fc from "fast-check";
import { expect, test } from "vitest";
import { editLetter } from "../../src/archive/edit.js";
import { readPartialLetters } from "../../src/archive/partial-letters.js";
import { LAZARET, unmasked } from "../../src/auth/caller.js";
import { viewerRedactor } from "../../src/auth/mask/redactor.js";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { BODY_START, toWireMessage } from "../../src/message/partial-message.js";
import { compileFilter } from "../../src/operations/filter/filter.js";
import { Operations } from "../../src/operations/operations.js";
import { ArchiveStore } from "../../src/operations/store/archive.js";
import type { DeadLetter, Range } from "../../src/operations/store/store.js";
import { letters, message, numbered, opened, PLACE, store } from "./support.js";
import { variedMessages } from "./varied.js";

const signal = new AbortController().signal;

async function readAll(from: ArchiveStore, range: Range): Promise<DeadLetter[]> {
  const source = await from.open(range);
  const all: DeadLetter[] = [];
  for (let next = await source.next(700); next.length > 0; next = await source.next(700)) all.push(...next);
  return all;
}

function textsIn(value: unknown): string[] {
  if (value instanceof Date) return [value.toISOString()];
  if (typeof value !== "object" || Buffer.isBuffer(value)) return [String(value)];
  return Object.values(value ?? {}).flatMap(textsIn);
}

test("the archive rules out no message that the plain search finds", async () => {
  const archive = await opened();
  const decode = (bytes: Buffer) => ({ value: { hex: bytes.subarray(0, 20).toString("hex") } });
  const formats = { dialects: [], bodies: [{ name: "Hex", queues: ["other"], decode }] };
  await store(archive, variedMessages(250, 20));
  for (const { id } of (await letters(archive)).filter((_, index) => index % 25 === 0)) {
    await editLetter(archive, id, { body: Buffer.from(`rewritten ${id}`) }, LAZARET);
  }
  const from = new ArchiveStore(archive, PLACE, LAZARET, formats);
  const all = await readAll(from, {});
  const examined = new Map(all.map((letter) => [letter, new Examined(letter, PLACE.queue, formats)]));
  const redactor = { ...unmasked(formats), examine: (letter) => examined.get(letter) };
  const texts = [...examined.values()].flatMap(({ view, body, json, decoded }) =>
    textsIn([body.text?.trim(), json, view.headers, view.properties, decoded.failure]),
  );
  const pieces = fc
    .tuple(fc.constantFrom(...new Set(texts.filter((text) => text.length < 30))), fc.nat(2), fc.nat(2))
    .map(([text, start, end]) => text.toLowerCase().slice(start, text.length - end) || "x");
  const rare = ["rewritten", "infinity", "000", "true", "k", "i", "漢", "2025-12-31t22", "1970-01-02", "2"];
  let ruledOut = 0;
  for (const search of [...rare, ...fc.sample(pieces, { numRuns: 150, seed: 20, unbiased: true })]) {
    const filter = await compileFilter({ search }, { queue: PLACE.queue, redactor });
    const read = await readAll(from, filter.range);
    expect(read.map(({ id }) => id)).toEqual(all.map(({ id }) => id));
    const left = all.filter((_, index) => read[index].isRuledOut);
    ruledOut += left.length;
    expect(
      left.filter((letter) => filter.match(letter)).map(({ id }) => id),
      search,
    ).toEqual([]);
  }
  expect(ruledOut).toBeGreaterThan(5000);
});

test("a partial read has the stored bytes, and leaves out what has to be read whole", async () => {
  const archive = await opened();
  const bodies = ["", "\0é".repeat(500), "x".repeat(40_000), "edited", "a NEEDLE", "x".repeat(32 * 1024)];
  const stored = bodies.map((body, n) => message(`m${n}`, { body }));
  await store(archive, [...stored, message("m6", { headers: { long: "x".repeat(13_000) } })]);
  await editLetter(archive, "4", { body: Buffer.from("new") }, LAZARET);
  const idsOf = async (ids: number[], test?) => (await readPartialLetters(archive, ids, test)).map(({ id }) => id);
  expect(await idsOf([7, 6, 5, 4, 3, 2, 1])).toEqual([1, 2, 5, 6]);
  expect(await idsOf([1, 4, 5, 6, 99], { anyCase: Buffer.from("needle"), exact: [] })).toEqual([1, 6]);
  expect(await idsOf([3])).toEqual([]);
  for (const letter of await readPartialLetters(archive, [1, 2, 6])) {
    const { exchange, routingKey, properties, body } = stored[letter.id - 1];
    const read = toWireMessage(letter);
    expect([read.exchange, read.routingKey, read.properties.bytes]).toEqual([exchange, routingKey, properties.bytes]);
    expect([read.body, letter.bodyBytes]).toEqual([body.subarray(0, BODY_START), body.length]);
  }
});

test("a search finds numbers and times that the properties do not hold as text", async () => {
  const archive = await opened();
  const having = (id: string, values: object) => {
    const plain = message(id);
    return { ...plain, properties: plain.properties.with(values) };
  };
  await store(archive, [
    having("priority", { priority: 213 }),
    having("timestamp", { timestamp: 9_876_543_210_987_654n }),
    message("far", { headers: { due: new Date("+054321-01-01T00:00:00Z") } }),
    message("zoned", { headers: { "lazaret-failed-at": "2026-03-01T01:00:00+02:00" } }),
    message("seconds", { headers: { "lazaret-failed-at": 1_000_000_000 } }),
  ]);
  const operations = new Operations({ brokers: new Map(), archive }, LAZARET);
  const texts = { priority: "213", timestamp: "98765432", far: "054321", zoned: "02-28T23", seconds: "2001-09-09" };
  for (const [id, search] of Object.entries(texts)) {
    const { messages } = await operations.page({ ...PLACE, selection: { search } }, signal);
    expect(messages.map(({ letter }) => letter.properties.get("messageId"))).toEqual([id]);
  }
});

test("pages and counts go past the messages that are ruled out, in either order", async () => {
  const archive = await opened();
  const bodyOf = (n: number) => (n % 2600 === 7 ? "a NEEDLE" : "hay");
  await store(
    archive,
    numbered(5500).map((id, n) => message(id, { body: bodyOf(n) })),
  );
  const operations = new Operations({ brokers: new Map(), archive }, LAZARET);
  for (const order of ["oldest", "newest"] as const) {
    const found: unknown[] = [];
    let [cursor, scanned]: [string | undefined, number] = [undefined, 0];
    do {
      const page = await operations.page(
        { ...PLACE, selection: { search: "Needle", limit: 2 }, order, cursor },
        signal,
      );
      found.push(...page.messages.map(({ letter }) => letter.properties.get("messageId")));
      scanned += page.scanned;
      cursor = page.cursor ?? undefined;
    } while (cursor);
    expect([order === "oldest" ? found : found.reverse(), scanned]).toEqual([["m7", "m2607", "m5207"], 5500]);
  }
  const report = await operations.peek({ ...PLACE, from: "archive", selection: { search: "needle" } });
  expect(report).toMatchObject({ total: 5500, scanned: 5500, selected: 3, stopped: null });
});

test("the database never tests the text of somebody who sees masks", async () => {
  const archive = await opened();
  await store(archive, [message("a", { body: '{"card":"secret"}' }), message("b")]);
  const redactor = viewerRedactor({ fields: ["card"], headers: [] }, archive, NO_FORMATS);
  const filter = await compileFilter({ search: "secret" }, { queue: PLACE.queue, redactor });
  const read = await readAll(new ArchiveStore(archive, PLACE, { name: "vi", role: "viewer", redactor }), filter.range);
  expect(read.map((letter) => [letter.isRuledOut, filter.match(letter)])).toEqual(
    Array(2).fill([undefined, undefined]),
  );
});
