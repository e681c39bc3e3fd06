import fc from "fast-check";
import { expect, test } from "vitest";
import { opened } from "./support.js";

test("rows are inserted whole and in order, whichever of their columns share a value", async () => {
  const archive = await opened();
  const row = fc.record({
    vhost: fc.constantFrom("/", "shop"),
    queue: fc.constantFrom("a", "b"),
    message_id: fc.constantFrom(null, "m"),
    print: fc.constantFrom(null, 2 ** 43),
  });
  const rest = { state: "open", group_id: "g", pass: 1, seal: 1, failed_at: 1, archived_at: 1 };
  // Runs of equal rows, which can fill a whole statement.
  const runs = fc.array(fc.tuple(row, fc.constantFrom(1, 2, 50, 501)), { minLength: 1, maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(runs, async (given) => {
      const rows = given.flatMap(([each, count]) => Array.from({ length: count }, () => ({ ...each, ...rest })));
      await archive.write(async (trx) => {
        await trx.deleteFrom("letters").execute();
        for (const statement of archive.inserts(trx, "letters", rows)) await statement.execute();
      });
      const stored = await archive.db.selectFrom("letters").select(Object.keys(rows[0])).orderBy("id").execute();
      expect(stored.map((each) => ({ ...each }))).toEqual(rows);
    }),
    { seed: 20, numRuns: 30 },
  );
});
