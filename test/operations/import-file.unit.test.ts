import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { Properties } from "../../src/message/properties.js";
import { discard } from "../../src/operations/discard.js";
import { exportMessages } from "../../src/operations/export.js";
import { checkInput } from "../../src/operations/import/check.js";
import { InputFile } from "../../src/operations/import/input.js";
import { LineSet } from "../../src/operations/import/line-set.js";
import { fileStore } from "../../src/operations/store/file.js";
import { QueueStore } from "../../src/operations/store/queue.js";
import { tempFolder } from "../support/folder.js";

const sample = readFileSync(new URL("../samples/export/v1.ndjson", import.meta.url), "utf8");
const [first, second, third] = sample.split("\n");

/** In chunks so small that they split characters. */
function inputOf(content: string | Buffer) {
  const bytes = Buffer.from(content);
  return {
    name: '"f"',
    size: bytes.length,
    async *read() {
      for (let at = 0; at < bytes.length; at += 7) yield bytes.subarray(at, at + 7);
    },
  };
}

test.each([
  ["as written", sample, 3],
  ["from an editor", `\ufeff${sample.replaceAll("\n", "\r\n \r\n").trimEnd()}`, 3],
  ["joined", `${sample}\ufeff${sample}`, 6],
  ["filtered", `${second}\n`, 1],
  ["with a gap", `${first}\n${third}\n`, 2],
  ["empty", "", 0],
])("a file %s is whole", async (_, content, total) => {
  expect(await checkInput(inputOf(content))).toMatchObject({ total, warnings: [], edited: { count: 0 } });
});

test.each([
  ["cut in a line", sample.slice(0, -20), /line 3 of "f": It is cut off.*"skipCutEnd"/],
  ["cut and then joined", `${first}\n${second.slice(0, 50)}${sample}`, /line 2 of "f": It is not JSON/],
  ["indented", JSON.stringify(JSON.parse(first), null, 2), /line 1 .*-c option/],
  ["in Latin-1", Buffer.from(sample, "latin1"), /line 1 .*not UTF-8/],
  ["of another kind", `${first}\n\n[1]\n`, /line 3 .*not a message/],
])("a file %s is refused by line", async (_, content, problem) => {
  await expect(checkInput(inputOf(content))).rejects.toThrow(problem);
});

test("no cut goes unnoticed, and what lies before it can be imported", async () => {
  const bytes = Buffer.from(sample);
  const ends = [first, `${first}\n${second}`].map((start) => Buffer.byteLength(start));
  const cuts = [1, 500, bytes.indexOf("ë") + 1, bytes.length - 2, ...ends.flatMap((end) => [end - 1, end, end + 1])];
  for (const cut of cuts) {
    const checked = await checkInput(inputOf(bytes.subarray(0, cut)), { skipCutEnd: true });
    expect([checked.incomplete, checked.total]).toEqual([true, ends.filter((end) => end <= cut).length]);
    expect(await (await fileStore(checked).open({}, {})).next(10)).toHaveLength(checked.total);
  }
});

test("a changed body is named, and another vhost is refused", async () => {
  const input = inputOf(`\n${sample.replace("EURO", "EUR")}`);
  expect((await checkInput(input, { vhost: "/" })).edited).toEqual({ count: 1, lines: [[2, 2]] });
  await expect(checkInput(input, { vhost: "test" })).rejects.toThrow(/line 2 .*vhost "\/".*option "to"/);
});

test("a file that changes after its check gives nothing", async () => {
  const path = join(tempFolder(), "f");
  writeFileSync(path, sample);
  const input = await InputFile.open(path);
  onTestFinished(() => input.close());
  const source = await fileStore(await checkInput(input)).open({}, {});
  appendFileSync(path, sample);
  expect([await source.next(10), source.shortfall]).toEqual([[], expect.stringContaining("changed while")]);
});

test("lines join into ranges in any order", () => {
  const lines = new LineSet();
  for (const line of [5, 1, 2, 4, 9]) lines.add(line);
  expect(lines.ranges().join(" ")).toBe("1,2 4,5 9,9");
});

const ALL = { match: (letter) => new Examined(letter, "q", NO_FORMATS) };
const storeOf = (source) =>
  Object.assign(new QueueStore({ vhost: "/", checkConnected() {} }, "q"), { open: () => source });

test("a discard acks a message only after the sink has taken its line", async () => {
  const events: string[] = [];
  const letters = ["a", "b", "c"].map((id) => ({
    ...{ exchange: "", routingKey: "q", properties: Properties.empty, body: Buffer.from(id) },
    ack: () => events.push(`ack ${id}`) > 0,
  }));
  const idle = async () => {};
  const source = { total: 3, shortfall: undefined, next: async () => letters.splice(0, 2), leave: idle, close: idle };
  const write = async (lines: Buffer) => {
    await new Promise(setImmediate);
    events.push(`wrote ${JSON.parse(lines.toString()).body}`);
  };
  await discard(storeOf(source), ALL, { write }, {});
  expect(events).toEqual(["wrote a", "ack a", "wrote b", "ack b", "wrote c", "ack c"]);
});

test("an export that stops short says so, and so does its file", async () => {
  const letters = [
    { exchange: "", routingKey: "q", properties: Properties.empty, body: Buffer.of(1), ack: () => true },
  ];
  const idle = async () => {};
  const source = { total: 2, shortfall: "Read only 1.", next: async () => letters.splice(0), leave: idle, close: idle };
  const written: Buffer[] = [];
  const sink = { write: async (lines: Buffer) => void written.push(lines) };
  const report = await exportMessages(storeOf(source), ALL, sink, {});
  expect(report).toMatchObject({ exported: 1, stopped: "Read only 1." });
  expect(await checkInput(inputOf(Buffer.concat(written)))).toMatchObject({ total: 1, incomplete: true });
});
