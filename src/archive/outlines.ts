import { type RawBuilder, sql } from "kysely";
import { BODY_START, type Outline } from "../message/outline.js";
import type { Archive } from "./database.js";

/** What can be known of a letter without fetching its body. */
export interface LetterOutline extends Outline {
  id: number;
  bodyBytes: number;
  /** False where it is large or has been edited. Its bytes then say nothing, and it has to be read whole. */
  isUsable: boolean;
  /** Whether the database has found in its body something that `BodyTest` names. */
  isFound: boolean;
}

/** Bytes to look for in bodies. */
export interface BodyTest {
  /** In lower case. Its ASCII letters are found in either case. */
  anyCase: Buffer;
  exact: readonly Buffer[];
}

/** How many outlines to ask for at once. With `LARGEST`, it bounds a query's time and memory. */
export const OUTLINES_AT_ONCE = 1000;
const LARGEST = { properties: 12 * 1024, body: 32 * 1024 };
/** The sizes of a letter's parts come as the digits of one number, which costs less than a list for each. */
const BASE = { route: 2 ** 10, properties: 2 ** 14 };

interface Packed {
  ids: string | null;
  /** For each letter: its sizes, made negative if its body has passed the test, or 0 if it is large. */
  sizes: string | null;
  bytes: Buffer | null;
}

/**
 * Those of the letters that exist, the oldest first. They come as one row, since a row for each costs more than all
 * the rest.
 */
export async function readOutlines(
  { db, kind }: Archive,
  ids: readonly number[],
  test?: BodyTest,
): Promise<LetterOutline[]> {
  if (ids.length === 0) return [];
  const isSqlite = kind === "sqlite";
  const [first, last] = [Math.min(...ids), Math.max(...ids)];
  const among =
    last - first + 1 === ids.length
      ? sql`between ${first} and ${last}`
      : isSqlite
        ? sql`in (select value from json_each(${`[${ids.join()}]`}))`
        : sql`= any(${`{${ids.join()}}`}::bigint[])`;
  // Neither database loads a value to find its length. An exchange or a key has at most 765 bytes, if none was UTF-8.
  const isSmall = sql.raw(`length(properties) <= ${LARGEST.properties} and length(body) <= ${LARGEST.body}`);
  const sizes = sql.raw(`length(exchange) + ${BASE.route} * (length(routing_key) + ${BASE.route} * (
    length(properties) + ${BASE.properties} * (cast(length(body) as bigint) + 1)))`);
  const sign = test ? sql`case when ${holds(kind, test)} then -1 else 1 end` : sql`1`;
  const start = sql.raw(`substr(body, 1, ${BODY_START})`);
  const bytes = isSqlite
    ? sql`cast(group_concat(case when ${isSmall} then concat(exchange, routing_key, properties, ${start}) end, '') as blob)`
    : sql`string_agg(case when ${isSmall} then exchange || routing_key || properties || ${start} end, '')`;
  const { rows } = await sql<Packed>`
    select string_agg(cast(letter_id as text), ',') as ids, ${bytes} as bytes,
      string_agg(cast(case when ${isSmall} then ${sign} * (${sizes}) else 0 end as text), ',') as sizes
    from letter_contents where letter_id ${among}`.execute(db);
  const edits = await db
    .selectFrom("letter_edits")
    .select("letter_id")
    .where("letter_id", ">=", first)
    .where("letter_id", "<=", last)
    .execute();
  return unpack(rows[0] as Packed, new Set(edits.map(({ letter_id }) => letter_id))).sort((a, b) => a.id - b.id);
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

function unpack(row: Packed, edited: ReadonlySet<number>): LetterOutline[] {
  const ids: number[] = JSON.parse(`[${row.ids ?? ""}]`);
  const sizes: number[] = JSON.parse(`[${row.sizes ?? ""}]`);
  const bytes = row.bytes ?? Buffer.alloc(0);
  let end = 0;
  return ids.map((id, index) => {
    const signed = sizes[index] as number;
    const route = Math.abs(signed) % BASE.route ** 2;
    const content = Math.floor(Math.abs(signed) / BASE.route ** 2);
    const bodyBytes = Math.max(0, Math.floor(content / BASE.properties) - 1) | 0;
    const at = end;
    const keyAt = (at + (route % BASE.route)) | 0;
    const propertiesAt = (keyAt + route / BASE.route) | 0;
    const bodyAt = (propertiesAt + (content % BASE.properties)) | 0;
    end = bodyAt + Math.min(bodyBytes, BODY_START);
    const isUsable = signed !== 0 && !edited.has(id);
    return { id, bodyBytes, isUsable, isFound: signed < 0, bytes, at, keyAt, propertiesAt, bodyAt, end };
  });
}
