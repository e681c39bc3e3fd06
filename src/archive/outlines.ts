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
const NUMBERS = ["id", "exchange", "key", "properties", "body", "found"] as const;

type Packed = Record<(typeof NUMBERS)[number], string | null> & { bytes: Buffer | null };

/** Those of the letters that exist, the oldest first. They come as one row, since a row for each costs more than all the rest. */
export async function readOutlines(
  archive: Archive,
  ids: readonly number[],
  test?: BodyTest,
): Promise<LetterOutline[]> {
  if (ids.length === 0) return [];
  const { db, kind } = archive;
  const isSqlite = kind === "sqlite";
  const list = (value: RawBuilder<unknown>): RawBuilder<string> =>
    isSqlite ? sql`group_concat(${value})` : sql`string_agg((${value})::text, ',')`;
  const isSmall = sql`length(c.properties) <= ${sql.lit(LARGEST.properties)} and length(c.body) <= ${sql.lit(LARGEST.body)}`;
  const start = sql`coalesce(substr(c.body, 1, ${sql.lit(BODY_START)}), '')`;
  const content = sql`case when ${isSmall} then c.exchange || c.routing_key || c.properties || ${start} end`;
  const found = test ? sql`case when not (${isSmall}) then 0 when ${holds(kind, test)} then 1 else 0 end` : undefined;
  const among = isSqlite ? sql`in (select value from json_each(${`[${ids.join()}]`}))` : sql`= any(${`{${ids.join()}}`}::bigint[])`;
  const { rows } = await sql<Packed>`
    select ${list(sql`c.letter_id`)} as id,
      ${list(sql`length(c.exchange)`)} as exchange, ${list(sql`length(c.routing_key)`)} as key,
      ${list(sql`length(c.properties)`)} as properties, ${list(sql`length(c.body)`)} as body,
      ${found ? list(found) : sql`null`} as found,
      ${isSqlite ? sql`cast(group_concat(${content}, '') as blob)` : sql`string_agg(${content}, '')`} as bytes
    from letter_contents as c where c.letter_id ${among}`.execute(db);
  const edits = await db
    .selectFrom("letter_edits")
    .select("letter_id")
    .where("letter_id", ">=", Math.min(...ids))
    .where("letter_id", "<=", Math.max(...ids))
    .execute();
  return unpack(rows[0] as Packed, new Set(edits.map(({ letter_id }) => letter_id))).sort((a, b) => a.id - b.id);
}

function holds(kind: Archive["kind"], { anyCase, exact }: BodyTest): RawBuilder<boolean> {
  // Both change the case of ASCII letters only, and neither stops at a NUL or at bytes that are not UTF-8.
  const tests =
    kind === "sqlite"
      ? [
          sql`instr(cast(lower(c.body) as blob), ${anyCase}) > 0`,
          ...exact.map((bytes) => sql`instr(c.body, ${bytes}) > 0`),
        ]
      : [
          sql`strpos(lower(encode(c.body, 'escape') collate "C"), encode(${anyCase}::bytea, 'escape')) > 0`,
          ...exact.map((bytes) => sql`position(${bytes}::bytea in c.body) > 0`),
        ];
  return sql`${sql.join(tests, sql` or `)}`;
}

function unpack(row: Packed, edited: ReadonlySet<number>): LetterOutline[] {
  const [ids = [], exchanges = [], keys = [], properties = [], bodies = [], found = []] = NUMBERS.map(
    (name): number[] => JSON.parse(`[${row[name] ?? ""}]`),
  );
  const bytes = row.bytes ?? Buffer.alloc(0);
  let next = 0;
  return ids.map((id, index) => {
    const bodyBytes = bodies[index] as number;
    const at = next;
    const keyAt = at + (exchanges[index] as number);
    const propertiesAt = keyAt + (keys[index] as number);
    const bodyAt = propertiesAt + (properties[index] as number);
    const isSmall = bodyAt - propertiesAt <= LARGEST.properties && bodyBytes <= LARGEST.body;
    if (isSmall) next = bodyAt + Math.min(bodyBytes, BODY_START);
    return {
      id,
      bodyBytes,
      isUsable: isSmall && !edited.has(id),
      isFound: found[index] === 1,
      bytes,
      at,
      keyAt,
      propertiesAt,
      bodyAt,
      end: next,
    };
  });
}
