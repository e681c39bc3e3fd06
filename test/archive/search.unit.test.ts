import fc from "fast-check";
import { expect, test } from "vitest";
import { editLetter } from "../../src/archive/edit.js";
import { LAZARET, unmasked } from "../../src/auth/caller.js";
import { viewerRedactor } from "../../src/auth/mask/redactor.js";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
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

test("pages and counts go past the messages that are ruled out, in either order", async () => {
  const archive = await opened();
  const bodyOf = (n: number) => (n % 1100 === 7 ? "a NEEDLE" : "hay");
  await store(
    archive,
    numbered(2500).map((id, n) => message(id, { body: bodyOf(n) })),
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
    expect([order === "oldest" ? found : found.reverse(), scanned]).toEqual([["m7", "m1107", "m2207"], 2500]);
  }
  const report = await operations.peek({ ...PLACE, from: "archive", selection: { search: "needle" } });
  expect(report).toMatchObject({ total: 2500, scanned: 2500, selected: 3, stopped: null });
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
