import { expect, onTestFinished, test, vi } from "vitest";
import { listStops, readAttempts } from "../../src/archive/attempts.js";
import type { Archive } from "../../src/archive/database.js";
import { AttemptCounter, attemptsAllowed, FAILED_AFTER_MS } from "../../src/operations/archiver/attempts.js";
import { effectiveSettings } from "../../src/topology/effective.js";
import { newDatabase } from "../support/postgres.js";
import { opened, PLACE } from "./support.js";

const READER = { ...PLACE, reader: "archiver" } as const;
const countIn = async ({ db }: Archive) => (await readAttempts(db, READER)).count;

test("of instances that start together one reads, and the others wait without stopping it", async () => {
  const db = await newDatabase();
  const archives = [await opened(db)];
  for (let more = 0; more < 2; more++) archives.push(archives[0].kind === "postgres" ? await opened(db) : archives[0]);
  const counts = { ready: 10, consumers: 0 };
  const begun = await Promise.all(archives.map((archive) => new AttemptCounter(archive, READER).begin(1, counts)));
  expect(begun.sort()).toEqual([false, false, true]);
  expect([await countIn(archives[0]), await listStops(archives[0])]).toEqual([1, []]);
});

test("a silent attempt is taken over, and what it stores after that clears no count", async () => {
  const archive = await opened();
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const [first, second] = [new AttemptCounter(archive, READER), new AttemptCounter(archive, READER)];
  const counts = { ready: 10, consumers: 1 };
  const beginsAfter = (ms: number) => {
    vi.advanceTimersByTime(ms);
    return second.begin(5, counts);
  };
  expect([await first.begin(5, counts), await beginsAfter(0)]).toEqual([true, false]);
  await archive.write((trx) => first.recordProgress(trx));
  expect(await beginsAfter(FAILED_AFTER_MS.withConsumer)).toBe(false);
  expect(await beginsAfter(FAILED_AFTER_MS.withoutConsumer)).toBe(false);
  expect(await beginsAfter(FAILED_AFTER_MS.withConsumer)).toBe(true);

  await archive.write((trx) => first.recordProgress(trx));
  expect([first.isLatest, second.isRetry, await countIn(archive)]).toEqual([false, true, 2]);
  await archive.write((trx) => second.recordProgress(trx, { delaysReturns: true }));
  expect(await countIn(archive)).toBe(2);
  await archive.write((trx) => second.recordProgress(trx));
  await second.end();
  expect(await countIn(archive)).toBe(0);
});

test("a count whose commit was not answered is taken back, and a stop ends with the queue's limit", async () => {
  const archive = await opened();
  const write = vi.fn(archive.write).mockImplementationOnce(async (work) => {
    await archive.write(work);
    throw new Error("No answer");
  });
  const counter = new AttemptCounter({ ...archive, write }, READER);
  await expect(counter.begin(1)).rejects.toThrow("No answer");
  expect([await counter.begin(1), await counter.begin(1)]).toEqual([true, false]);
  expect(counter.stop).toMatchObject({ attempts: 1 });
  expect([await counter.begin(Infinity), await listStops(archive)]).toEqual([true, []]);
});

test.each([
  ["classic", undefined, "arguments", Infinity],
  ["quorum", -1, "everything", Infinity],
  ["quorum", 2 ** 31 - 1, "everything", Infinity],
  ["quorum", 2 ** 31 - 1, "arguments", 2],
  ["quorum", 5000, "everything", 5],
  ["quorum", undefined, "everything", 5],
  ["quorum", undefined, "nothing", 2],
  ["quorum", 8, "everything", 2],
  ["quorum", 7, "arguments", 1],
  ["quorum", 0, "everything", 1],
] as const)("a %s queue with the limit %s, of which we know %s, allows %d attempts", (type, limit, known, allowed) => {
  const args = limit === undefined ? {} : { "x-delivery-limit": limit };
  const settings = effectiveSettings({ type, arguments: args, policy: {}, brokerVersion: "4.2.5" });
  expect(attemptsAllowed({ known, settings })).toBe(allowed);
});
