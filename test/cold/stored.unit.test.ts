import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { countRefusals, surveyBacklog } from "../../src/archive/cold.js";
import type { Archive } from "../../src/archive/database.js";
import { UNMASKED } from "../../src/auth/caller.js";
import { s3Store } from "../../src/cold-storage/s3.js";
import { searchStore } from "../../src/cold-storage/search.js";
import { configSchema } from "../../src/server/config/config.js";
import { letters, opened } from "../archive/support.js";
import { tempFolder } from "../support/folder.js";

const schemaOf = async ({ db }: Archive) =>
  (await sql`select name, sql from sqlite_master order by name`.execute(db)).rows;

test("the receipts in a stored database of format 2 still count for the same config", async () => {
  const path = join(tempFolder(), "stored.db");
  copyFileSync(join(import.meta.dirname, "../samples/archive/format-2-receipts.db"), path);
  const archive = await opened(path);
  expect(await schemaOf(archive), "a change of format needs a new migration").toEqual(await schemaOf(await opened()));
  expect(await letters(archive, "any")).toHaveLength(6);

  const login = { accessKeyId: "id", secretAccessKey: "secret" };
  const { coldStorage, masks } = configSchema.parse({
    masks: { fields: ["email"] },
    coldStorage: {
      s3: { endpoint: "https://s3.example.com", bucket: "dead", prefix: "prod", ...login },
      search: { url: "https://search.example.com", index: "dead" },
    },
  });
  const s3 = s3Store(coldStorage.s3);
  const search = searchStore(coldStorage.search, { rules: masks, examine: UNMASKED.examine });
  expect(await surveyBacklog(archive, s3, 0)).toMatchObject({ count: 3 });
  expect(await countRefusals(archive, s3)).toBe(1);
  expect(await surveyBacklog(archive, search, 0)).toMatchObject({ count: 5 });
});
