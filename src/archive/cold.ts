import { setImmediate } from "node:timers/promises";
import { type Expression, expressionBuilder, type SqlBool, sql } from "kysely";
import type { Archive, Tables } from "./database.js";
import { type Place, rowId } from "./letter.js";

// A receipt records a cold store's answer for one letter. The letters left to ship are those without one. The highest
// shipped id would not do as a position, because on PostgreSQL a lower id can commit after a higher one.

/** Where letters are copied to. If a `store` gets a new `target`, its old receipts are ignored. */
export interface ColdDestination {
  readonly store: string;
  readonly target: string;
}

interface Receipt {
  id: string;
  /** Null where the store holds the letter. */
  refusal: string | null;
}

export interface Unshipped extends Place {
  id: string;
  archivedAt: number;
}

/** The ids above `after`, up to and including `through`. */
interface LetterSpan {
  after: number;
  through: number;
}

/** The letters without a receipt. `span` holds them all, and ends at the archive's highest id. */
export interface Backlog {
  count: number;
  oldestAt: number | null;
  span: LetterSpan;
}

/** How many ids one query covers, which bounds the time that it takes. */
const WINDOW = 10_000;

/** For a query on `letters`: each of these destinations has confirmed that it holds the letter. */
export function isHeldBy(destinations: readonly ColdDestination[]): Expression<SqlBool> {
  const eb = expressionBuilder<Tables, "letters">();
  return eb.and(destinations.map((destination) => eb.exists(receiptFrom(destination).where("refusal", "is", null))));
}

/** The backlog among the ids above `after`. */
export async function surveyBacklog(archive: Archive, destination: ColdDestination, after: number): Promise<Backlog> {
  const { highest } = await archive.db
    .selectFrom("letters")
    .select((eb) => eb.fn.max<number | null>("id").as("highest"))
    .executeTakeFirstOrThrow();
  const through = Math.max(after, highest ?? 0);
  const backlog: Backlog = { count: 0, oldestAt: null, span: { after: through, through } };
  for await (const window of windowsOf(archive, { after, through })) {
    const { count, oldestAt } = await withoutReceipt(archive, destination, window)
      .select((eb) => [eb.fn.countAll<number>().as("count"), eb.fn.min<number | null>("archived_at").as("oldestAt")])
      .executeTakeFirstOrThrow();
    if (oldestAt === null) continue;
    backlog.count += count;
    backlog.oldestAt = Math.min(oldestAt, backlog.oldestAt ?? oldestAt);
    backlog.span.after = Math.min(window.after, backlog.span.after);
  }
  return backlog;
}

/** The letters of a span that have no receipt, by rising id, in lists of at most 10,000. */
export async function* unshipped(
  archive: Archive,
  destination: ColdDestination,
  span: LetterSpan,
): AsyncGenerator<Unshipped[]> {
  for await (const window of windowsOf(archive, span)) {
    const rows = await withoutReceipt(archive, destination, window)
      .select(["id", "vhost", "queue", "archived_at as archivedAt"])
      .orderBy("id")
      .execute();
    if (rows.length > 0) yield rows.map((row) => ({ ...row, id: String(row.id) }));
  }
}

/** Records at most 10,000 receipts. A deleted letter gets none, since nothing would ever remove that receipt. */
export async function recordReceipts(
  archive: Archive,
  { store, target }: ColdDestination,
  receipts: readonly Receipt[],
): Promise<void> {
  if (receipts.length === 0) return;
  await archive.write(async (trx) => {
    for (const refusal of new Set(receipts.map((receipt) => receipt.refusal))) {
      const ids = receipts.filter((receipt) => receipt.refusal === refusal).map(({ id }) => rowId(id));
      const values = Object.entries({ store, target, refusal }).map(([name, value]) => sql.val(value).as(name));
      await trx
        .insertInto("cold_receipts")
        .columns(["letter_id", "store", "target", "refusal"])
        .expression(trx.selectFrom("letters").select("id").select(values).where("id", "in", ids))
        .onConflict((conflict) => conflict.columns(["letter_id", "store"]).doUpdateSet({ target, refusal }))
        .execute();
    }
  });
}

export async function countRefusals({ db }: Archive, { store, target }: ColdDestination): Promise<number> {
  const { count } = await db
    .selectFrom("cold_receipts")
    .select((eb) => eb.fn.countAll<number>().as("count"))
    .where((eb) => eb.and({ store, target }))
    .where("refusal", "is not", null)
    .executeTakeFirstOrThrow();
  return count;
}

/** Puts the letters that a store refused back among those to be sent. */
export async function forgetRefusals(archive: Archive, { store }: ColdDestination): Promise<void> {
  await archive.write((trx) =>
    trx.deleteFrom("cold_receipts").where("store", "=", store).where("refusal", "is not", null).execute(),
  );
}

function receiptFrom({ store, target }: ColdDestination) {
  return expressionBuilder<Tables, "letters">()
    .selectFrom("cold_receipts")
    .select("letter_id")
    .whereRef("letter_id", "=", "letters.id")
    .where("store", "=", store)
    .where("target", "=", target);
}

function withoutReceipt({ db }: Archive, destination: ColdDestination, { after, through }: LetterSpan) {
  // Without bounds of its own, PostgreSQL may read every receipt to join them to one window.
  const receipt = receiptFrom(destination).where("letter_id", ">", after).where("letter_id", "<=", through);
  return db
    .selectFrom("letters")
    .where("id", ">", after)
    .where("id", "<=", through)
    .where((eb) => eb.not(eb.exists(receipt)));
}

/** Splits a span into windows of at most `WINDOW` ids, skipping the ranges that retention has emptied. */
async function* windowsOf({ db }: Archive, span: LetterSpan): AsyncGenerator<LetterSpan> {
  for (let { after } = span; after < span.through; ) {
    const next = await db.selectFrom("letters").select("id").where("id", ">", after).orderBy("id").limit(1).execute();
    if (!next[0]) return;
    const through = Math.min(next[0].id - 1 + WINDOW, span.through);
    yield { after: next[0].id - 1, through };
    after = through;
    await setImmediate();
  }
}
