import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { encodeLine } from "../../src/message/export/line.js";
import { Properties } from "../../src/message/properties.js";
import { checkInput } from "../../src/operations/import/check.js";
import { type Input, InputFile } from "../../src/operations/import/input.js";
import { tempFolder } from "../support/folder.js";

const MIB = 2 ** 20;
const sample = readFileSync(new URL("../samples/export/v1.ndjson", import.meta.url), "utf8");

/** About 1 MB of joined gzip files that hold `start` and then 1 GiB of `filler`. */
function bomb(start: string, filler: string): Buffer {
  return Buffer.concat([gzipSync(start), ...Array(1024).fill(gzipSync(Buffer.alloc(MIB, filler)))]);
}

function fromFile(bytes: Buffer): Promise<InputFile> {
  const path = join(tempFolder(), "f.ndjson.gz");
  writeFileSync(path, bytes);
  return InputFile.open(path);
}

function fromPipe(bytes: Buffer): Promise<InputFile> {
  return InputFile.of("standard input", Readable.from([bytes]));
}

/** The input, with a count of the bytes that were taken from it. */
function counted(file: InputFile): Input & { taken: number } {
  onTestFinished(() => file.close());
  return {
    name: file.name,
    wasPacked: file.wasPacked,
    taken: 0,
    async *read() {
      for await (const chunk of file.read()) {
        this.taken += chunk.length;
        yield chunk;
      }
    },
  };
}

describe.each([
  ["a file", fromFile],
  ["a pipe", fromPipe],
])("gzip in %s", (_, open) => {
  test.each([
    ["one line of zeros", "", "\0", /line 1 .*over 64 KiB long/, 2],
    ["one line of spaces, after real messages", sample, " ", /line 4 .*over 64 KiB long/, 2],
    ["blank lines", sample, "\n", /blank lines .*64 KiB/, 2],
    ["lines of text", "", "garbage\n", /line 1 .*not JSON/, 2],
    ["lines of other JSON", sample, "{ }\n", /line 4 .*not a message/, 2],
    ["one line that starts as a message", '{"lazaret":1,"body":"', "a", /line 1 .*over 192 MiB/, 194],
  ])("that unpacks to 1 GiB of %s is refused early", async (_, start, filler, problem, mostMib) => {
    const input = counted(await open(bomb(start, filler)));
    await expect(checkInput(input)).rejects.toMatchObject({
      code: "INVALID_INPUT",
      message: expect.stringMatching(problem),
    });
    expect(input.taken).toBeLessThan(mostMib * MIB);
  });

  test("that holds a real export is taken, however well it is packed", async () => {
    const message = { exchange: "", routingKey: "q", properties: Properties.empty, body: Buffer.alloc(MIB, "a") };
    const position = { id: "a", at: "2026-01-01T00:00:00.000Z", number: 1, last: true };
    const packed = gzipSync(`${encodeLine({ vhost: "/", queue: "q", message, position })}\n\n`);
    expect(packed.length * 500).toBeLessThan(MIB);
    const input = counted(await open(Buffer.concat(Array(20).fill(packed))));
    expect(await checkInput(input)).toMatchObject({ total: 20, warnings: [] });
  });
});

test("a plain pipe that never ends is refused at its first wrong line", async () => {
  const pipe = new PassThrough();
  pipe.write(`${sample}garbage\n`);
  await expect(checkInput(counted(await InputFile.of("standard input", pipe)))).rejects.toThrow(/line 4 .*not JSON/);
});

test("a pipe gives the same messages a second time", async () => {
  const input = counted(await InputFile.of("standard input", Readable.from(sample.match(/.{1,100}/gs) ?? [])));
  expect([(await checkInput(input)).total, (await checkInput(input)).total]).toEqual([3, 3]);
});

test("waiting for a pipe can be interrupted", async () => {
  const pipe = new PassThrough();
  const stop = new AbortController();
  pipe.write(sample);
  const checking = checkInput(counted(await InputFile.of("standard input", pipe, stop.signal)), {
    onProgress: () => stop.abort(new Error("interrupted")),
  });
  await expect(checking).rejects.toThrow("interrupted");
});
