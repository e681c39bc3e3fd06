// The same cases of select, export, replay and discard, through every driver.
import { describe, expect, test } from "vitest";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import {
  archivedRemoteCli,
  archivedService,
  DRIVERS,
  type Selection,
  watchedRemoteCli,
  watchedService,
} from "./drivers.js";
import { deadLetter, sharedShops } from "./shop.js";

const shopWith = sharedShops();

const LAST_YEAR = { "lazaret-failed-at": new Date(Date.now() - 365 * 86_400_000).toISOString() };
const LETTERS = [
  deadLetter("a", "order 1 has no total", LAST_YEAR, { total: 10 }),
  deadLetter("b", "timed out after 20 ms", LAST_YEAR, { total: 200, city: "Lisbon" }),
  deadLetter("c", "order 3 has no total", {}, { total: 30 }),
  deadLetter("d", "timed out after 40 ms", LAST_YEAR, { total: 400 }),
  deadLetter("e", "order 5 has no total", {}, { total: 500, city: "Lisbon" }),
  deadLetter("f", "timed out after 60 ms", {}, { total: 60 }),
];
const ALL = [..."abcdef"];
const UNTOUCHED = { sent: [], left: ALL };
/** The id of the group "timed out after # ms". */
const TIMEOUTS = "0727d4e3";

/** Each command costs a process, so the CLI exports, replays and discards the `slow` ones only in the full run. */
const SELECTIONS: { name: string; selection: Selection; ids: string[]; slow?: true }[] = [
  { name: "everything", selection: {}, ids: ALL, slow: true },
  { name: "where", selection: { where: "body.total > 100" }, ids: [..."bde"], slow: true },
  { name: "search", selection: { search: "LISBON" }, ids: [..."be"], slow: true },
  { name: "group", selection: { group: TIMEOUTS }, ids: [..."bdf"], slow: true },
  { name: "since", selection: { since: "1d" }, ids: [..."cef"], slow: true },
  { name: "a limit", selection: { limit: 3 }, ids: [..."abc"], slow: true },
  { name: "a filter and a limit", selection: { where: "body.total > 100", limit: 2 }, ids: [..."bd"] },
  { name: "a filter that nothing meets", selection: { where: "body.total > 1000" }, ids: [], slow: true },
];

const OPERATIONS = ["select", "export", "replay", "discard"] as const;
const TYPOS = [
  { name: "a misspelt field", where: "body.totl > 100", message: /^Refused: .*body\.totl/ },
  { name: "a broken filter", where: "body.total >", message: /^Refused: .*not valid/, slow: true },
];

const REMOTE = process.env.LAZARET_TEST_FULL ? [archivedRemoteCli, watchedRemoteCli] : [];

describe.each([...DRIVERS, ...REMOTE])("$name", (driver) => {
  const canDiscard = driver !== watchedService && driver !== watchedRemoteCli;
  const isService = driver === archivedService || driver === watchedService;
  const testOf = (slow?: boolean) => (slow && !isService ? slowTest : test);
  const filled = (letters = LETTERS) => shopWith(driver.store, letters);

  for (const { name, selection, ids, slow } of SELECTIONS) {
    const others = ALL.filter((id) => !ids.includes(id));

    test(`select: ${name}`, async () => {
      const shop = await filled();
      expect(await driver.select(shop, selection)).toEqual(ids);
      expect(await shop.outcome()).toEqual(UNTOUCHED);
    });

    testOf(slow)(`export: ${name}`, async () => {
      const shop = await filled();
      const exported = driver.export(shop, selection);
      // GET /api/export takes no limit.
      if (isService && selection.limit) await expect(exported).rejects.toThrow(/^Refused: 400 .*limit/);
      else expect(await exported).toEqual(ids);
      expect(await shop.outcome()).toEqual(UNTOUCHED);
    });

    testOf(slow)(`replay: ${name}`, async () => {
      const shop = await filled();
      const counts = { selected: ids.length, replayed: ids.length, failed: 0, skipped: 0 };
      expect(await driver.replay(shop, selection)).toMatchObject(counts);
      expect(await shop.outcome()).toEqual({ sent: ids, left: others });
    });

    if (!canDiscard) continue;
    testOf(slow)(`discard: ${name}`, async () => {
      const shop = await filled();
      expect(await driver.discard(shop, selection)).toBe(ids.length);
      expect(await shop.outcome()).toEqual({ sent: [], left: others });
    });
  }

  if (driver === watchedService) {
    test("discard: it is refused", async () => {
      const shop = await filled();
      await expect(driver.discard(shop, {})).rejects.toThrow(/^Refused: 409 .*Only archived messages/);
      expect(await shop.outcome()).toEqual(UNTOUCHED);
    });
  }

  for (const operation of OPERATIONS) {
    if (!canDiscard && operation === "discard") continue;
    for (const { name, where, message, slow } of TYPOS) {
      testOf(slow || operation === "export")(`${operation}: ${name} is refused`, async () => {
        const shop = await filled();
        await expect(driver[operation](shop, { where })).rejects.toThrow(message);
        expect(await shop.outcome()).toEqual(UNTOUCHED);
      });
    }

    // The service refuses it only in a job. Its other routes answer that they found nothing.
    const isRefused = !isService || operation === "replay";
    testOf(true)(`${operation}: an unknown group ${isRefused ? "is refused" : "selects nothing"}`, async () => {
      const shop = await filled();
      const result = driver[operation](shop, { group: "00000000" });
      if (isRefused) await expect(result).rejects.toThrow(/^Refused: .*00000000/);
      else expect(await result).toEqual(operation === "discard" ? 0 : []);
      expect(await shop.outcome()).toEqual(UNTOUCHED);
    });
  }

  test("replay: a plan sends nothing", async () => {
    const shop = await filled();
    expect(await driver.plan(shop, { group: TIMEOUTS })).toMatchObject({ selected: 3, replayed: 0, skipped: 3 });
    expect(await shop.outcome()).toEqual(UNTOUCHED);
  });

  test("replay: a message with no destination stays, and is reported", async () => {
    const homeless = deadLetter("homeless", "no stock", { "lazaret-queue": "deleted" });
    const shop = await filled([{ messageId: "bare" }, homeless, ...LETTERS]);
    const report = await driver.replay(shop, {});
    expect(report).toMatchObject({ selected: 8, replayed: 6, failed: 2, skipped: 0 });
    expect(report.reasons.map(({ reason }) => reason).sort()).toEqual(["no-destination", "unreachable"]);
    expect(await shop.outcome()).toEqual({ sent: ALL, left: ["bare", "homeless"] });
  });

  test("replay: a canary that dies again holds back its group, and no other", async () => {
    const shop = await filled();
    const seen: string[] = [];
    await shop.ch.consume("orders", (message) => {
      if (!message) return;
      seen.push(message.properties.messageId);
      if (message.properties.messageId === "b") shop.ch.reject(message, false);
      else shop.ch.ack(message);
    });
    expect(await driver.replay(shop, {}, 1000)).toMatchObject({
      selected: 6,
      replayed: 4,
      canaries: [
        { messageId: "a", verdict: "no-death-seen" },
        { messageId: "b", verdict: "died-again" },
      ],
      reasons: [{ reason: "canary", count: 2 }],
    });
    await until(() => seen.length >= 4);
    expect([seen, (await shop.outcome()).left.sort()]).toEqual([[..."abce"], [..."bdf"]]);
  });
});
