import fc from "fast-check";
import { expect, test } from "vitest";
import { changeLetters } from "../../src/archive/discard.js";
import { editLetter } from "../../src/archive/edit.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { listGroups } from "../../src/archive/overview.js";
import { getLetter } from "../../src/archive/read.js";
import { changeState } from "../../src/archive/states.js";
import { HEADER, isFailureHeader } from "../../src/message/headers.js";
import { Properties } from "../../src/message/properties.js";
import { nextWindow } from "../../src/operations/archiver/consumer.js";
import { propertyBytes } from "../support/wire.js";
import { letters, message, messageIds, opened, PLACE, store } from "./support.js";

const again = (id: string | undefined, options = {}) =>
  message(id, { redelivered: true, headers: { "x-delivery-count": 3 }, ...options });
const copied = (id: string, scan: string) => ({
  ...message(id, { headers: { [HEADER.scanId]: scan, [HEADER.arrivalKey]: "dead" } }),
  exchange: "",
  routingKey: PLACE.queue,
});

test("any message comes back exact", async () => {
  const archive = await opened();
  const text = fc.string({ unit: "binary" });
  const samples = fc.sample(fc.tuple(propertyBytes, fc.uint8Array(), text, text), 300);
  const sent = samples.map(([bytes, body, exchange, key]) => {
    return {
      properties: new Properties(bytes),
      body: Buffer.from(body),
      exchange,
      routingKey: `\0${key}`,
      redelivered: false,
    };
  });
  await store(archive, sent);
  const plain = (m: Omit<(typeof sent)[0], "redelivered">) => [m.exchange, m.routingKey, m.properties.bytes, m.body];
  expect((await letters(archive)).map(({ message }) => plain(message))).toEqual(sent.map(plain));
});

test("text columns hold no NUL, and SQL in them stays text", async () => {
  const archive = await opened();
  const odd = message("a\0b", { headers: { [HEADER.errorType]: "Bad\0'; drop table letters; --" } });
  await store(archive, [odd]);
  expect(await store(archive, [{ ...odd, redelivered: true }])).toEqual({ archived: 0, merged: 1 });
  expect(await listGroups(archive, PLACE)).toMatchObject([{ errorType: "Bad\uFFFD'; drop table letters; --" }]);
  expect(await messageIds(archive)).toEqual(["a\0b"]);
});

test.each([
  ["a redelivery merges", again("a"), 1],
  ["a tail copy merges", copied("a", "scan"), 1],
  ["a first delivery is kept", message("a"), 2],
  ["another body is kept", again("a", { body: "[]" }), 2],
  ["another header is kept", again("a", { headers: { tenant: "x" } }), 2],
  ["another routing key is kept", { ...again("a"), routingKey: "other" }, 2],
  ["another id is kept", again("b"), 2],
])("after a stored message, %s", async (_, second, rows) => {
  const archive = await opened();
  await store(archive, [message("a")]);
  await store(archive, [second]);
  expect(await letters(archive)).toHaveLength(rows);
  expect(await listGroups(archive, PLACE)).toMatchObject([{ counts: { open: rows } }]);
});

test("look-alikes without an id, or in another queue, are all kept", async () => {
  const archive = await opened();
  await store(archive, [message(undefined), message(""), message("a")]);
  expect(await store(archive, [again(undefined), again("")])).toEqual({ archived: 2, merged: 0 });
  const elsewhere = newDeliveryRun({ ...PLACE, queue: "other.dlq" });
  expect(await storeLetters(archive, elsewhere, [again("a")])).toEqual({ archived: 1, merged: 0 });
});

test("identical messages that were in the queue side by side stay two, and each row takes one redelivery", async () => {
  const archive = await opened();
  const run = newDeliveryRun(PLACE);
  await storeLetters(archive, run, [again("a"), again("a")]);
  await storeLetters(archive, run, [again("a")]);
  expect(await letters(archive)).toHaveLength(3);
  expect(await store(archive, [again("a"), again("a"), again("a"), again("a")])).toEqual({ archived: 1, merged: 3 });
  expect(await store(archive, [copied("b", "x"), copied("b", "x")])).toEqual({ archived: 2, merged: 0 });
});

test("a copy that a kill left beside its original merges, in one batch or two", async () => {
  const archive = await opened();
  const run = newDeliveryRun(PLACE);
  await storeLetters(archive, run, [again("a"), copied("a", "x"), copied("b", "x")]);
  await storeLetters(archive, run, [copied("b", "y")]);
  expect(await messageIds(archive)).toEqual(["a", "b"]);
});

test("nothing merges into a letter that is not open, and an edit does not hide one that is", async () => {
  const archive = await opened();
  const ids = ["discarded", "replayed", "replaying", "edited"];
  await store(
    archive,
    ids.map((id) => message(id)),
  );
  await changeLetters(archive, "discard", ["1"], { actor: "ann" });
  await archive.write((trx) => changeState(trx, ["2"], { from: "open", to: "replayed" }));
  await archive.write((trx) => changeState(trx, ["3"], { from: "open", to: "replaying" }));
  await editLetter(archive, "4", { body: Buffer.from("new") }, "ann");
  expect(
    await store(
      archive,
      ids.map((id) => again(id)),
    ),
  ).toEqual({ archived: 3, merged: 1 });
});

test("a second death is linked by a true mark only, also from inside an envelope", async () => {
  const archive = await opened();
  await store(archive, [message("a")]);
  const mark = (await getLetter(archive, "1"))?.mark;
  const marked = (id: string, value: unknown) => message(id, { headers: { [HEADER.archiveId]: value } });
  const BasicProperties = { MessageId: "a", Headers: { [HEADER.archiveId]: mark } };
  const envelope = {
    RoutingKey: "k",
    Exchange: "x",
    Queue: "orders",
    Exception: "E: no",
    Message: "{}",
    BasicProperties,
  };
  const type = "EasyNetQ.SystemMessages.Error, EasyNetQ";
  const wrapped = {
    ...message(undefined, { body: JSON.stringify(envelope) }),
    properties: Properties.empty.with({ type }),
  };
  await store(archive, [marked("a", mark), marked("a", "1.guess"), marked("heir", mark), marked("a", 1), wrapped]);
  expect((await letters(archive)).map(({ earlierId }) => earlierId)).toEqual([null, "1", null, null, null, "1"]);
  expect(await getLetter(archive, "1")).toMatchObject({ laterIds: ["2", "6"] });
  expect(isFailureHeader(HEADER.archiveId)).toBe(false);
});

test("the window grows with a backlog of small messages, and shrinks for large ones", () => {
  expect(nextWindow(400, { count: 200, bytes: 200_000 })).toBe(2000);
  expect(nextWindow(16, { count: 1, bytes: 1000 })).toBe(16);
  expect(nextWindow(2000, { count: 10, bytes: 10 * 2 ** 20 })).toBe(16);
  expect(nextWindow(16, { count: 1, bytes: 100 * 2 ** 20 })).toBe(2);
});
