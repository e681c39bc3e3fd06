// Writes the stored database of the current format for the tests: `npm run build && node scripts/write-archive-sample.mjs`.
// Run it once for each new format. A sample of a format that has been released must never be written again.
import { chmodSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { sql } from "kysely";
import { beginAttempt, readAttempts, stopReading } from "../dist/archive/attempts.js";
import { openArchive } from "../dist/archive/database.js";
import { changeLetters } from "../dist/archive/discard.js";
import { editLetter } from "../dist/archive/edit.js";
import { newDeliveryRun, storeLetters } from "../dist/archive/ingest/ingest.js";
import { MIGRATIONS } from "../dist/archive/migrations.js";
import { keepPerson } from "../dist/archive/people.js";
import { getLetter } from "../dist/archive/read.js";
import { saveSnooze } from "../dist/archive/snoozes.js";
import { changeState } from "../dist/archive/states.js";
import { FieldTable } from "../dist/message/field-table.js";
import { Properties } from "../dist/message/properties.js";

const format = Object.keys(MIGRATIONS).length;
const path = fileURLToPath(new URL(`../test/samples/archive/format-${format}.db`, import.meta.url));
const place = { vhost: "/", queue: "orders.dlq" };

function message(messageId, more = {}) {
  const failure = { "lazaret-queue": "orders", "lazaret-error-type": "Boom", "lazaret-parked-in": place.queue };
  const properties = Properties.empty.with({ messageId, headers: FieldTable.empty.with({ ...failure, ...more }) });
  return { exchange: "orders.dlx", routingKey: "dead", properties, body: Buffer.of(0, 255, 1), redelivered: false };
}

rmSync(path, { force: true });
const archive = await openArchive(path);
const store = (messages) => storeLetters(archive, newDeliveryRun(place), messages, Date.UTC(2026, 0, 1));
await store(["open", "edited", "discarded", "replayed", "replaying"].map((id) => message(id)));
await editLetter(archive, "2", { body: Buffer.from("mended") }, "ann");
await changeLetters(archive, "discard", ["3"], { actor: "ann", ...place });
await archive.write((trx) => changeState(trx, ["4"], { from: "open", to: "replayed" }));
await archive.write((trx) => changeState(trx, ["5"], { from: "open", to: "replaying" }));
await store([message("replayed", { "lazaret-archive-id": (await getLetter(archive, "4")).mark })]);
const reader = { ...place, reader: "archiver" };
await beginAttempt(archive, reader, await readAttempts(archive.db, reader), "killed");
await stopReading(archive, reader, await readAttempts(archive.db, reader));
await keepPerson(archive, "0".repeat(64), "sso:ann@example.com");
const snooze = {
  startedAt: Date.UTC(2026, 0, 1),
  endsAt: Date.UTC(2026, 0, 2),
  actor: "ann",
  reason: "A fix is coming",
};
await saveSnooze(archive, '["open","/","orders.dlq",null]', snooze, { actor: "ann", kind: "snooze", ...place });
await sql`vacuum`.execute(archive.db);
await archive.close();
chmodSync(path, 0o644);
console.log(`Wrote ${path}`);
