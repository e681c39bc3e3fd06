import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { getAction } from "../../src/archive/actions.js";
import { listStops } from "../../src/archive/attempts.js";
import type { Archive } from "../../src/archive/database.js";
import { undoDiscard } from "../../src/archive/discard.js";
import { MIGRATIONS } from "../../src/archive/migrations.js";
import { summarizeQueues } from "../../src/archive/overview.js";
import { tempFolder } from "../support/folder.js";
import { letters, opened, store } from "./support.js";

const FORMATS = Object.keys(MIGRATIONS).map((_, index) => index + 1);

const schemaOf = async ({ db }: Archive) =>
  (await sql`select name, sql from sqlite_master order by name`.execute(db)).rows;

test.each(FORMATS)("a stored database of format %i opens whole", async (format) => {
  const path = join(tempFolder(), "stored.db");
  copyFileSync(join(import.meta.dirname, `../samples/archive/format-${format}.db`), path);
  const archive = await opened(path);
  expect(await schemaOf(archive), "a change of format needs a new migration").toEqual(await schemaOf(await opened()));
  expect((await sql`pragma integrity_check`.execute(archive.db)).rows).toEqual([{ integrity_check: "ok" }]);

  const all = await letters(archive, "any");
  expect(all.map(({ message, state, earlierId }) => [message.properties.get("messageId"), state, earlierId])).toEqual([
    ["open", "open", null],
    ["edited", "open", null],
    ["discarded", "discarded", null],
    ["replayed", "replayed", null],
    ["replaying", "replaying", null],
    ["replayed", "open", "4"],
  ]);
  for (const { original, message } of all) expect((original ?? message).body).toEqual(Buffer.of(0, 255, 1));
  expect(all[1]?.message.body.toString()).toBe("mended");
  expect(await summarizeQueues(archive)).toMatchObject([
    { counts: { open: 3, replaying: 1, replayed: 1, discarded: 1 } },
  ]);
  expect(await listStops(archive)).toMatchObject(format < 4 ? [] : [{ queue: "orders.dlq", attempts: 1 }]);
  expect(await undoDiscard(archive, await getAction(archive, "2"), "bob")).toMatchObject({ count: 1 });
  const redeliveries = all.slice(0, 1).map(({ message }) => ({ ...message, redelivered: true }));
  expect(await store(archive, redeliveries)).toEqual({ archived: 0, merged: 1 });
});
