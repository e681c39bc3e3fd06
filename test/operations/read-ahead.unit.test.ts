import { expect, test } from "vitest";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { Properties } from "../../src/message/properties.js";
import { select } from "../../src/operations/select.js";
import type { Letter } from "../../src/queue/source.js";

const letter = { exchange: "", routingKey: "q", properties: Properties.empty, body: Buffer.alloc(0) } as Letter;
const all = { match: (each: Letter) => new Examined(each, "q", NO_FORMATS) };

/** Three batches of one message, each of which takes a turn of the event loop. Read number `failing` throws. */
function remote(failing?: number) {
  const log: string[] = [];
  let reads = 0;
  const source = {
    total: 3,
    shortfall: undefined,
    isRemote: true,
    async next() {
      if (reads === 3) return [];
      log.push(`read ${++reads}`);
      await new Promise(setImmediate);
      if (reads === failing) throw new Error("lost");
      return [letter];
    },
    leave: async (letters: readonly Letter[]) => void (letters.length > 0 && log.push(`leave ${reads}`)),
    close: async () => void log.push("close"),
  };
  return { log, store: { open: async () => source } };
}

test("a batch that was read ahead is given back before the close, also where the caller fails", async () => {
  const { log, store } = remote();
  const failing = () => Promise.reject(new Error("full disk"));
  await expect(select(store, all, { readOnly: true }, failing)).rejects.toThrow("full disk");
  expect(log).toEqual(["read 1", "leave 1", "read 2", "leave 2", "close"]);
});

test("a failure to read ahead is thrown after the batch before it has been taken", async () => {
  const { log, store } = remote(2);
  async function slowly() {
    for (let turn = 0; turn < 3; turn++) await new Promise(setImmediate);
    log.push("taken");
  }
  await expect(select(store, all, { readOnly: true }, slowly)).rejects.toThrow("lost");
  expect(log).toEqual(["read 1", "leave 1", "read 2", "taken", "close"]);
});

test.each([
  ["has a limit", { ...all, limit: 2 }, true],
  ["may remove messages", all, false],
])("a reading that %s does not read ahead", async (_, filter, readOnly) => {
  const { log, store } = remote();
  await select(store, filter, { readOnly }, () => void log.push("taken"));
  expect(log.indexOf("taken")).toBeLessThan(log.indexOf("read 2"));
});
