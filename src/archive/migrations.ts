import type { CreateIndexBuilder, CreateTableBuilder, Kysely, Migration } from "kysely";
import type { Column } from "./columns.js";
import { COLUMNS, type Tables } from "./schema.js";

/** One entry for each format. Users' databases have run these, so a change of format is a new entry. */
export const MIGRATIONS: Readonly<Record<string, Migration>> = {
  "0001": {
    async up(db) {
      await createTable(db, "letters");
      await index(db, "letters", "state", ["vhost", "queue", "state", "id"]).execute();
      await index(db, "letters", "group", ["vhost", "queue", "state", "group_id", "id"]).execute();
      for (const column of ["print", "closed_at", "earlier_id"]) {
        await index(db, "letters", column, [column]).where(column, "is not", null).execute();
      }
      await createTable(db, "letter_contents");
      await createTable(db, "letter_edits");
      await createTable(db, "write_proofs");
      await createTable(db, "letter_groups", ["vhost", "queue", "group_id"]);
      await createTable(db, "group_hours", ["vhost", "queue", "group_id", "hour"]);
      await createTable(db, "arrivals", ["vhost", "queue", "minute"]);
      await createTable(db, "alerts");
      await index(db, "alerts", "start", ["started_at", "id"]).execute();
      await createTable(db, "depth_samples", ["step", "vhost", "queue", "at"]);
      await index(db, "depth_samples", "time", ["step", "at"]).execute();
      await createTable(db, "jobs");
      await index(db, "jobs", "end", ["finished_at"]).execute();
      await createTable(db, "job_items", ["job_id", "position"]);
      await createTable(db, "job_claims");
      await createTable(db, "tokens");
      await createTable(db, "actions");
      await createTable(db, "letter_events");
      await index(db, "letter_events", "letter", ["letter_id", "id"]).execute();
      await index(db, "letter_events", "action", ["action_id", "id"]).execute();
    },
  },
  "0002": {
    async up(db) {
      await createTable(db, "cold_receipts", ["letter_id", "store"]);
      const refused = db.schema.createIndex("cold_receipts_refused").on("cold_receipts");
      await refused.columns(["store", "target", "refusal"]).where("refusal", "is not", null).execute();
    },
  },
  "0003": {
    async up(db) {
      await createTable(db, "sessions");
      // Instances that share an archive ask for the unfinished alerts every second.
      await index(db, "alerts", "unfinished", ["unfinished"]).execute();
    },
  },
  "0004": { up: (db) => createTable(db, "read_attempts", ["vhost", "queue", "reader"]) },
};

/** The table that names the migrations that have run. It also marks a database as ours. */
export const MIGRATION_TABLE = "lazaret_migrations";

/** `key` is a primary key of several columns. */
function createTable(db: Kysely<unknown>, name: keyof Tables, key?: string[]): Promise<void> {
  let table: CreateTableBuilder<string, string> = db.schema.createTable(name);
  for (const [column, { type, constrain }] of Object.entries<Column>(COLUMNS[name])) {
    table = table.addColumn(column, type, constrain);
  }
  return (key ? table.addPrimaryKeyConstraint(`${name}_key`, key) : table).execute();
}

function index(db: Kysely<unknown>, table: keyof Tables, by: string, columns: string[]): CreateIndexBuilder<string> {
  return db.schema.createIndex(`${table}_by_${by}`).on(table).columns(columns);
}
