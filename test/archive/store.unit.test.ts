import { expect, onTestFinished, test, vi } from "vitest";
import { lettersOfAction, listActions } from "../../src/archive/actions.js";
import { changeLetters } from "../../src/archive/discard.js";
import { editLetter } from "../../src/archive/edit.js";
import { countArrivals, groupHistograms, listGroups, summarizeQueues } from "../../src/archive/overview.js";
import { getLetter } from "../../src/archive/read.js";
import { applyRetention } from "../../src/archive/retention.js";
import { changeState } from "../../src/archive/states.js";
import { LAZARET } from "../../src/auth/caller.js";
import { Operations } from "../../src/operations/operations.js";
import { ArchiveStore } from "../../src/operations/store/archive.js";
import { failed, message, messageIds, numbered, opened, PLACE, store } from "./support.js";

const DAY = 86_400_000;
const ANN = { actor: "ann", ...PLACE };

/** Every third is a Timeout, and the rest are a Boom. */
async function filled(count: number, now?: number) {
  const archive = await opened();
  const messages = numbered(count).map((id, n) => message(id, { headers: failed(n % 3 ? "Boom" : "Timeout") }));
  await store(archive, messages, now);
  return archive;
}

test("the sums follow every change", async () => {
  const at = Date.UTC(2026, 0, 1, 8, 30);
  const archive = await filled(9, at);
  await changeLetters(archive, "discard", ["1", "2"], ANN);
  const claim = () => archive.write((trx) => changeState(trx, ["2", "3"], { from: "open", to: "replaying" }));
  expect(await Promise.all([claim(), claim()])).toEqual([["3"], []]);
  expect(await summarizeQueues(archive)).toMatchObject([
    {
      ...PLACE,
      counts: { open: 6, replaying: 1, replayed: 0, discarded: 2 },
      oldestAt: at,
      topGroup: { errorType: "Boom" },
    },
  ]);
  const groups = await listGroups(archive, PLACE);
  expect(groups.map(({ counts }) => counts.open)).toEqual([4, 2]);
  const histograms = await groupHistograms(archive, { ...PLACE, groups: groups.map(({ id }) => id), since: 0 });
  expect([...histograms.values()]).toEqual([6, 3].map((count) => [{ at: Date.UTC(2026, 0, 1, 8), count }]));
  expect([await countArrivals(archive, PLACE, at), await countArrivals(archive, PLACE, at + DAY)]).toEqual([9, 0]);
});

const as = (name: string, archive) => new Operations({ brokers: new Map(), archive }, { name, role: "operator" });

test("cursors give each letter once, in either order, by group, and when a page runs out of time", async () => {
  const archive = await filled(450);
  const page = ({ order, state, cursor, ...selection }) =>
    as("ann", archive).page(
      { ...PLACE, order, state, cursor, selection: { limit: 100, ...selection } },
      new AbortController().signal,
    );
  const walk = async (request) => {
    const seen: string[] = [];
    for (let cursor: string | null | undefined; cursor !== null; ) {
      const next = await page({ ...request, cursor });
      seen.push(...next.messages.map(({ examined }) => String(examined.view.properties.messageId)));
      cursor = next.cursor;
    }
    return seen;
  };
  const group = (await listGroups(archive, PLACE)).map(({ id }) => id);
  expect(await walk({ group })).toEqual(numbered(450));
  expect(await walk({ order: "newest", state: "any" })).toEqual(numbered(450).reverse());
  expect(await walk({ group: group.slice(1) })).toEqual(numbered(450).filter((_, n) => n % 3 === 0));
  await expect(page({ cursor: "1 or 1" })).rejects.toThrow(/is no id/);

  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => (now += 20));
  onTestFinished(() => clock.mockRestore());
  expect(await page({ search: "m448" })).toMatchObject({ messages: [], cursor: expect.any(String) });
  expect(await walk({ search: "m448" })).toEqual(["m448"]);
});

test("a source leaves out what arrives meanwhile", async () => {
  const archive = await filled(3);
  const source = await new ArchiveStore(archive, PLACE, LAZARET).open({});
  await store(archive, [message("late")]);
  await changeLetters(archive, "discard", ["2"], ANN);
  expect((await source.next(10)).map(({ properties }) => properties.get("messageId"))).toEqual(["m0", "m2"]);
  expect(await source.next(10)).toEqual([]);
  expect(source.shortfall).toMatch(/only 2 of the 3/);
});

test("an undo restores its own discard and no later one, and the log says who did what to which", async () => {
  const archive = await filled(1200);
  const first = await changeLetters(archive, "discard", numbered(1101, "").slice(1), ANN);
  expect(await as("bob", archive).log.undoDiscard(String(first.actionId))).toMatchObject({ count: 1100 });
  const second = await changeLetters(archive, "discard", ["1"], ANN);
  expect(await as("bob", archive).log.undoDiscard(String(first.actionId))).toEqual({ actionId: null, count: 0 });
  expect(await messageIds(archive, "discarded")).toEqual(["m0"]);
  expect((await listActions(archive)).actions.map(({ actor, kind, count }) => [actor, kind, count])).toEqual([
    ["ann", "discard", 1],
    ["bob", "undo", 1100],
    ["ann", "discard", 1100],
  ]);
  expect((await lettersOfAction(archive, String(second.actionId))).letters).toMatchObject([
    { id: "1", messageId: "m0" },
  ]);
  const kinds = (await getLetter(archive, "1"))?.history.map(({ kind }) => kind);
  expect(kinds).toEqual(["archived", "discarded", "restored", "discarded"]);
});

test("an edit keeps the original, can be taken back, and needs an open letter", async () => {
  const archive = await filled(1);
  const bodies = async () => {
    const letter = await getLetter(archive, "1");
    return [letter?.message.body.toString(), letter?.original?.body.toString()];
  };
  for (const body of ["first", ""]) {
    await editLetter(archive, "1", { body: Buffer.from(body) }, "ann");
    expect(await bodies()).toEqual([body, "{}"]);
  }
  await editLetter(archive, "1", { body: Buffer.from("{}") }, "ann");
  expect(await bodies()).toEqual(["{}", undefined]);
  await changeLetters(archive, "discard", ["1"], ANN);
  await expect(editLetter(archive, "1", {}, "ann")).rejects.toThrow(/is discarded/);
});

test("retention removes an open letter only when told to, and one in replay never", async () => {
  const archive = await filled(4, Date.now() - 100 * DAY);
  const { actionId } = await changeLetters(archive, "discard", ["1"], ANN);
  await archive.write((trx) => changeState(trx, ["2"], { from: "open", to: "replaying" }));
  await editLetter(archive, "3", { body: Buffer.from("new") }, "ann");
  expect(await applyRetention(archive, { closedMs: DAY })).toEqual({ closed: 0, open: 0 });
  const now = Date.now() + 2 * DAY;
  expect(await applyRetention(archive, { closedMs: DAY }, { now })).toEqual({ closed: 1, open: 0 });
  expect((await lettersOfAction(archive, String(actionId))).letters).toMatchObject([{ messageId: "m0" }]);
  expect(await as("ann", archive).log.undoDiscard(String(actionId))).toMatchObject({ count: 0 });
  await applyRetention(archive, { logMs: DAY }, { now });
  expect((await listActions(archive)).actions).toMatchObject([{ kind: "edit" }]);

  await store(archive, [message("young")]);
  expect(await applyRetention(archive, { openMs: 50 * DAY })).toEqual({ closed: 0, open: 2 });
  expect(await messageIds(archive, "any")).toEqual(["m1", "young"]);
  expect(await listGroups(archive, { ...PLACE, state: "any" })).toMatchObject([{ counts: { open: 1, replaying: 1 } }]);
  expect(await archive.db.selectFrom("letter_contents").select("letter_id").execute()).toHaveLength(2);
});
