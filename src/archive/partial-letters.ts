import { type RawBuilder, sql } from "kysely";
import { BODY_START, type PartialMessage } from "../message/partial-message.js";
import type { Archive } from "./database.js";
import type { BinaryRow } from "./postgres/copy.js";

/** An archived message without most of its body. */
export interface PartialLetter extends PartialMessage {
  id: number;
  /** The size of its whole body. */
  bodyBytes: number;
}

/** Bytes to look for in bodies. */
export interface BodyTest {
  /** In lower case. Its ASCII letters are found in either case. */
  anyCase: Buffer;
  exact: readonly Buffer[];
}

/** How many to ask for at once. With `LARGEST`, it bounds a query's time and memory. */
export const PARTIAL_LETTERS_AT_ONCE = 1000;
/** How many ids to ask for at once, for several such reads. */
export const IDS_AT_ONCE = 5 * PARTIAL_LETTERS_AT_ONCE;
const LARGEST = { properties: 12 * 1024, body: 32 * 1024 };
/** Neither database loads a value to find its length. */
const IS_SMALL = sql.raw(`length(properties) <= ${LARGEST.properties} and length(body) <= ${LARGEST.body}`);
/**
 * The sizes of a message's parts come as the digits of one number, which costs less than a list for each. An exchange
 * or a key has at most 765 bytes, if none was UTF-8.
 */
const BASE = { route: 2 ** 10, properties: 2 ** 14 };
const SIZES = sql.raw(`length(exchange) + ${BASE.route} * (length(routing_key) + ${BASE.route} * (
  length(properties) + ${BASE.properties} * cast(length(body) as bigint)))`);
const PARTS = ["exchange", "routing_key", "properties", `substr(body, 1, ${BODY_START})`];

/** Many messages in one row, since a row for each costs more than all the rest. The lists have commas between items. */
interface Packed {
  ids: string | null;
  sizes: string | null;
  bytes: Buffer | null;
}

/**
 * Reads these messages without most of their bodies, the oldest first. It leaves out those that have to be read
 * whole: the large ones, the edited ones, and those in whose bodies the database finds something that `test` names.
 */
export async function readPartialLetters(
  archive: Archive,
  ids: readonly number[],
  test?: BodyTest,
): Promise<PartialLetter[]> {
  if (ids.length === 0) return [];
  const [first, last] = [Math.min(...ids), Math.max(...ids)];
  // PostgreSQL's "copy" takes no parameters, so there these numbers are a part of the statement.
  const isSqlite = archive.kind === "sqlite";
  const between = isSqlite ? sql`between ${first} and ${last}` : sql`between ${sql.lit(first)} and ${sql.lit(last)}`;
  const among =
    last - first + 1 === ids.length
      ? between
      : isSqlite
        ? sql`in (select value from json_each(${JSON.stringify(ids)}))`
        : sql`= any(${sql.lit(`{${ids.join()}}`)}::bigint[])`;
  const contents = sql`letter_contents where letter_id ${among}`;
  const edited = sql`select letter_id from letter_edits where letter_id ${between}`;
  // The first test runs once, and mostly saves the second for each message.
  const isUnedited = sql`(not exists (${edited}) or letter_id not in (${edited}))`;
  const [packed, found] = await Promise.all([
    readPacked(archive, sql`${contents} and ${IS_SMALL} and ${isUnedited}`),
    test && findInBodies(archive, contents, test),
  ]);
  const letters = unpack(packed).sort((a, b) => a.id - b.id);
  return found?.size ? letters.filter(({ id }) => !found.has(id)) : letters;
}

/** A query of its own, so that the text is a parameter, and stays out of the statements that PostgreSQL shows. */
async function findInBodies({ db, kind }: Archive, from: RawBuilder<unknown>, test: BodyTest): Promise<Set<number>> {
  const { rows } = await sql<{ ids: string | null }>`
    select string_agg(cast(letter_id as text), ',') as ids
    from ${from} and case when ${IS_SMALL} then ${holds(kind, test)} end`.execute(db);
  return new Set(numbersIn(rows[0]?.ids));
}

async function readPacked({ db, kind }: Archive, from: RawBuilder<unknown>): Promise<Packed> {
  const lists = sql`string_agg(cast(letter_id as text), ',') as ids, string_agg(cast(${SIZES} as text), ',') as sizes`;
  if (kind === "sqlite") {
    const bytes = sql.raw(`cast(group_concat(concat(${PARTS.join()}), '') as blob) as bytes`);
    return (await sql<Packed>`select ${lists}, ${bytes} from ${from}`.execute(db)).rows[0] as Packed;
  }
  const select = sql`select ${lists}, string_agg(${sql.raw(PARTS.join(" || "))}, '') from ${from}`;
  const { rows } = await sql<BinaryRow>`copy (${select}) to stdout (format binary)`.execute(db);
  const [ids, sizes, bytes = null] = rows[0] as BinaryRow;
  return { ids: ids?.toString() ?? null, sizes: sizes?.toString() ?? null, bytes };
}

function holds(kind: Archive["kind"], { anyCase, exact }: BodyTest): RawBuilder<boolean> {
  const has = (bytes: Buffer): RawBuilder<boolean> =>
    kind === "sqlite" ? sql`instr(body, ${bytes}) > 0` : sql`position(${bytes}::bytea in body) > 0`;
  // Both change the case of ASCII letters only, and neither stops at a NUL or at bytes that are not UTF-8.
  const hasInAnyCase =
    kind === "sqlite"
      ? sql`instr(cast(lower(body) as blob), ${anyCase}) > 0`
      : sql`strpos(lower(encode(body, 'escape') collate "C"), encode(${anyCase}::bytea, 'escape')) > 0`;
  const tests = [/[a-z]/.test(anyCase.toString()) ? hasInAnyCase : has(anyCase), ...exact.map(has)];
  const isFound = sql<boolean>`${sql.join(tests, sql` or `)}`;
  if (kind !== "sqlite" || !isShortAscii(anyCase)) return isFound;
  // SQLite's "like" is several times faster, and finds at least as much, unless a NUL ends the text early.
  const like = (bytes: Buffer): RawBuilder<boolean> =>
    isShortAscii(bytes) ? sql`cast(body as text) like ${`%${bytes.toString().replaceAll("%", "_")}%`}` : has(bytes);
  const hasNul = sql`octet_length(printf('%s', body)) < length(body)`;
  return sql`case when ${hasNul} then ${isFound} else ${sql.join([anyCase, ...exact].map(like), sql` or `)} end`;
}

function isShortAscii(bytes: Buffer): boolean {
  return /^[ -~]{1,1000}$/.test(bytes.toString());
}

function numbersIn(list: string | null | undefined): number[] {
  return JSON.parse(`[${list ?? ""}]`);
}

function unpack(row: Packed): PartialLetter[] {
  const sizes = numbersIn(row.sizes);
  const bytes = row.bytes ?? Buffer.alloc(0);
  let end = 0;
  return numbersIn(row.ids).map((id, index) => {
    // With "| 0", V8 keeps each number in the object itself, and allocates nothing for it.
    const content = Math.floor((sizes[index] as number) / BASE.route ** 2) | 0;
    const route = ((sizes[index] as number) - content * BASE.route ** 2) | 0;
    const bodyBytes = (content / BASE.properties) | 0;
    const at = end;
    const keyAt = at + (route % BASE.route);
    const propertiesAt = keyAt + ((route / BASE.route) | 0);
    const bodyAt = propertiesAt + (content % BASE.properties);
    end = bodyAt + Math.min(bodyBytes, BODY_START);
    return { id, bodyBytes, bytes, at, keyAt, propertiesAt, bodyAt, end };
  });
}
