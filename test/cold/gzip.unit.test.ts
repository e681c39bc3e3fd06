import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { InputFile, unpacked } from "../../src/operations/import/input.js";
import { tempFolder } from "../support/folder.js";

const plain = readFileSync(new URL("../samples/export/v1.ndjson", import.meta.url));
const packed = gzipSync(plain);

async function contentOf(opening: Promise<InputFile>) {
  const input = await opening;
  return buffer(input.read()).finally(() => input.close());
}

function fromFile(bytes: Buffer, name = "f.ndjson.gz") {
  const path = join(tempFolder(), name);
  writeFileSync(path, bytes);
  return contentOf(InputFile.open(path));
}

test("gzip is known by its bytes, in a file or a pipe, alone or joined", async () => {
  expect(await fromFile(packed, "f")).toEqual(plain);
  expect(await fromFile(plain)).toEqual(plain);
  const joined = Readable.from([packed.subarray(0, 1), packed.subarray(1), packed]);
  expect(await contentOf(InputFile.of("a pipe", joined))).toEqual(Buffer.concat([plain, plain]));
});

test("a cut is noticed, also around the seam of two joined files", async () => {
  const joined = Buffer.concat([packed, packed]);
  const aroundSeam = [-9, -8, -4, -1, 1, 2, 10, 11].map((offset) => packed.length + offset);
  for (const size of [2, 10, 11, 300, ...aroundSeam, joined.length - 1]) {
    const reading = buffer(unpacked("f", size, Readable.from([joined.subarray(0, size)])));
    await expect(reading, `${size} bytes`).rejects.toMatchObject({ code: "INVALID_INPUT" });
  }
});

test.each([
  ["empty", Buffer.alloc(0), /cut off/],
  ["of one byte", packed.subarray(0, 1), /cut off/],
  ["without its last byte", packed.subarray(0, -1), /cut off.*Nothing was sent/],
  ["with a changed byte", Buffer.from(packed.map((byte, at) => (at === 200 ? byte ^ 1 : byte))), /damaged/],
  ["with text after it", Buffer.concat([packed, plain]), /damaged/],
  ["with a hole of zeros", Buffer.concat([packed, Buffer.alloc(3 * 2 ** 20), packed]), /damaged/],
])("a gzip file %s is refused", async (_, bytes, problem) => {
  await expect(fromFile(bytes)).rejects.toThrow(problem);
});
