import { sql } from "kysely";
import { expect, test } from "vitest";
import { opened } from "../archive/support.js";

test("a copy gives each row's bytes, and a failure part way is an error and not a short result", async () => {
  const { db } = await opened();
  const copy = async (select: string) =>
    (await sql.raw(`copy (${select}) to stdout (format binary)`).execute(db)).rows as (Buffer | null)[][];
  const rows = await copy("select repeat(n::text, 100000), null, '', '\\x00ff'::bytea from generate_series(1, 3) as n");
  expect(rows.map((row) => row.map((column) => column?.toString("latin1")))).toEqual(
    ["1", "2", "3"].map((digit) => [digit.repeat(100_000), undefined, "", "\0\xff"]),
  );
  expect(await copy("select 1 where false")).toEqual([]);
  await expect(copy("select 1 / (3 - n) from generate_series(1, 3) as n")).rejects.toMatchObject({
    code: "UNREACHABLE",
    message: expect.stringContaining("division by zero"),
  });
  expect(await copy("select 'again'")).toEqual([[Buffer.from("again")]]);
});
