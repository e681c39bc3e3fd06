import { createHash } from "node:crypto";
import type { Archive, Writing } from "../../archive/database.js";
import type { Place, StoredLetter } from "../../archive/letter.js";
import { letterIds } from "../../archive/pages.js";
import { fewEnoughToRead, readLetters } from "../../archive/read.js";
import {
  changeRuleState,
  type RuleLetter,
  readCursor,
  readRuleLetters,
  saveCursor,
  saveRuleLetters,
  sentWithIdentity,
  updateRuleLetters,
} from "../../archive/rules.js";
import { Examined } from "../../message/examined.js";
import { backOffIfFailing } from "./back-off.js";
import { nextTry, ownerAmong, type ReplayRule, type RulesContext, rulesAt } from "./rule.js";

/** A letter, and the rule that selects it. */
export interface Candidate {
  letter: StoredLetter;
  owner: ReplayRule | undefined;
  identity: string;
  /** What its headers say. */
  replayCount: number;
}

/** What rules have done with a letter's message so far. */
interface Counted extends Candidate {
  attempts: number;
  /** Its own row, if it has been assigned before. */
  row: RuleLetter | undefined;
  /** The replay that ended in this letter. */
  earlier: RuleLetter | undefined;
}

const PAGE = 250;

/** The next letters of a queue that are not closed. `last` is the cursor to go on from, and `null` at the end. */
export async function candidatesAfter(
  { archive, formats, rules }: RulesContext,
  place: Place,
  after: number,
): Promise<{ candidates: Candidate[]; last: number | null }> {
  const range = { ...place, cursor: String(after) };
  const found = [
    ...(await letterIds(archive, range, PAGE)),
    ...(await letterIds(archive, { ...range, state: "replaying" }, PAGE)),
  ];
  if (found.length === 0) return { candidates: [], last: null };
  const ids = await fewEnoughToRead(
    archive.db,
    [...new Set(found)].sort((a, b) => Number(a) - Number(b)).slice(0, PAGE),
  );
  const ownerOf = ownerAmong(rulesAt(rules, place));
  const candidates = (await readLetters(archive.db, ids)).map((letter) => {
    const examined = new Examined(letter.message, place.queue, formats);
    return {
      letter,
      owner: ownerOf(examined),
      identity: identityOf(letter),
      replayCount: examined.decoded.replayCount,
    };
  });
  return { candidates, last: Number(ids.at(-1)) };
}

function identityOf({ vhost, queue, message, original }: StoredLetter): string {
  const { properties, body } = original ?? message;
  const names = JSON.stringify([vhost, queue, properties.get("messageId") ?? ""]);
  return createHash("sha256").update(names).update(body).digest("base64url").slice(0, 22);
}

/**
 * Finds how many attempts each message has used: by the link to its earlier letter, or else by its identity and by the
 * count in its headers, whichever is higher.
 */
export async function withAttempts(db: Archive["db"], candidates: readonly Candidate[]): Promise<Counted[]> {
  const rows = await readRuleLetters(
    db,
    candidates.flatMap(({ letter }) => [Number(letter.id), Number(letter.earlierId)]),
  );
  const unlinked = candidates.filter(
    ({ letter }) => !rows.has(Number(letter.id)) && !rows.has(Number(letter.earlierId)),
  );
  const alike = new Map<string, { most: RuleLetter; alive: RuleLetter[] }>();
  for (const row of await sentWithIdentity(
    db,
    unlinked.map(({ identity }) => identity),
  )) {
    const entry = alike.get(row.identity) ?? { most: row, alive: [] };
    alike.set(row.identity, entry);
    if (row.failed === 0) entry.alive.push(row);
  }
  return candidates.map((candidate) => {
    const row = rows.get(Number(candidate.letter.id));
    if (row) return { ...candidate, row, earlier: undefined, attempts: row.attempts };
    const linked = rows.get(Number(candidate.letter.earlierId));
    if (linked) return { ...candidate, row, earlier: linked, attempts: linked.attempts };
    const { most, alive } = alike.get(candidate.identity) ?? {};
    const attempts = Math.max(most?.attempts ?? 0, Math.min(Math.floor(candidate.replayCount), 1000));
    return { ...candidate, row, earlier: alive?.shift(), attempts };
  });
}

/**
 * Tests the next page of a queue's new letters against the rules, and schedules those that one selects. Gives the id of
 * the last, or `null` if there were none.
 * After a change of the rules it starts again from the first open letter, but only with `mayRestart`, so
 * that instances with different configs do not undo each other's work.
 */
export async function assignNext(context: RulesContext, place: Place, mayRestart: boolean): Promise<number | null> {
  const { archive } = context;
  const selections = rulesAt(context.rules, place).map(({ name, where, delays }) => [name, where, delays]);
  const rules = createHash("sha256").update(JSON.stringify(selections)).digest("hex");
  const cursor = await readCursor(archive.db, place);
  if (cursor && cursor.rules !== rules && !mayRestart) return null;
  const { candidates, last } = await candidatesAfter(context, place, cursor?.rules === rules ? cursor.letter_id : 0);
  if (last === null) return null;
  await archive.write(async (trx) => {
    const latest = await readCursor(trx, place);
    if (latest?.rules !== cursor?.rules || latest?.letter_id !== cursor?.letter_id) return;
    await saveCursor(trx, { ...place, rules, letter_id: last });
    const counted = await withAttempts(trx, candidates);
    await noteDeaths(
      context,
      trx,
      counted.flatMap(({ earlier }) => earlier ?? []),
    );
    await schedule(archive, trx, counted);
  });
  return last;
}

async function noteDeaths({ rules }: RulesContext, trx: Writing, earlier: readonly RuleLetter[]): Promise<void> {
  // A killed job can have sent one letter twice.
  const died = [...new Set(earlier)].filter(({ sent_at, failed }) => sent_at !== null && failed === 0);
  await updateRuleLetters(
    trx,
    died.map((row) => row.letter_id),
    { failed: 1 },
  );
  for (const rule of rules) {
    const own = died.filter((row) => row.vhost === rule.vhost && row.rule === rule.name);
    const last = own.at(-1);
    if (!last) continue;
    const late = own.filter(({ status }) => status === "recovered");
    await updateRuleLetters(
      trx,
      late.map((row) => row.letter_id),
      { status: "died" },
    );
    await changeRuleState(trx, rule, (state) => {
      state.recovered -= late.length;
      return backOffIfFailing(trx, rule, state, last, Date.now());
    });
  }
}

async function schedule(archive: Archive, trx: Writing, counted: readonly Counted[]): Promise<void> {
  const rows: RuleLetter[] = [];
  const givenUp = new Map<ReplayRule, number>();
  for (const { letter, owner, identity, attempts, row, earlier } of counted) {
    if (row?.status === "sending" || row?.status === "sent") continue;
    if (!owner) {
      if (row) rows.push({ ...row, status: "left" });
      continue;
    }
    const dueAt = nextTry(owner, attempts, row?.sent_at ?? letter.archivedAt);
    if (dueAt === null && row?.status !== "given-up") givenUp.set(owner, (givenUp.get(owner) ?? 0) + 1);
    rows.push({
      letter_id: Number(letter.id),
      vhost: letter.vhost,
      queue: letter.queue,
      rule: owner.name,
      status: dueAt === null ? "given-up" : "waiting",
      identity,
      attempts,
      due_at: dueAt ?? 0,
      sent_at: row?.sent_at ?? null,
      failed: row?.failed ?? 0,
      probed_at: (row ?? earlier)?.probed_at ?? 0,
      removed_at: null,
    });
  }
  await saveRuleLetters(archive, trx, rows);
  for (const [rule, count] of givenUp) {
    await changeRuleState(trx, rule, (state) => {
      state.given_up += count;
    });
  }
}
