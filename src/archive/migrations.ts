import { type CreateIndexBuilder, type CreateTableBuilder, type Kysely, type Migration, sql } from "kysely";
import type { Column } from "./columns.js";
import { COLUMNS, COMPOSITE_KEYS, type Tables } from "./schema.js";

/** One entry for each format. Users' databases have run these, so a change of format is a new entry. */
export const MIGRATIONS: Readonly<Record<string, Migration>> = {
  "0001": {
    async up(db) {
      await createTables(db, "letters");
      await index(db, "letters", "state", ["vhost", "queue", "state", "id"]).execute();
      await index(db, "letters", "group", ["vhost", "queue", "state", "group_id", "id"]).execute();
      for (const column of ["print", "closed_at", "earlier_id"]) {
        await index(db, "letters", column, [column]).where(column, "is not", null).execute();
      }
      await createTables(
        db,
        "letter_contents",
        "letter_edits",
        "write_proofs",
        "letter_groups",
        "group_hours",
        "arrivals",
        "alerts",
      );
      await index(db, "alerts", "start", ["started_at", "id"]).execute();
      await createTables(db, "depth_samples");
      await index(db, "depth_samples", "time", ["step", "at"]).execute();
      await createTables(db, "jobs");
      await index(db, "jobs", "end", ["finished_at"]).execute();
      await createTables(db, "job_items", "job_claims", "tokens", "actions", "letter_events");
      await index(db, "letter_events", "letter", ["letter_id", "id"]).execute();
      await index(db, "letter_events", "action", ["action_id", "id"]).execute();
    },
  },
  "0002": {
    async up(db) {
      await createTables(db, "cold_receipts");
      const refused = db.schema.createIndex("cold_receipts_refused").on("cold_receipts");
      await refused.columns(["store", "target", "refusal"]).where("refusal", "is not", null).execute();
    },
  },
  "0003": {
    async up(db) {
      await createTables(db, "sessions");
      // Instances that share an archive ask for the unfinished alerts every second.
      await index(db, "alerts", "unfinished", ["unfinished"]).execute();
    },
  },
  "0004": { up: (db) => createTables(db, "read_attempts") },
  "0005": {
    up: (db) =>
      index(db, "letters", "failure_time", ["vhost", "queue", "failed_at"])
        .where(sql.ref("closed_at"), "is", null)
        .execute(),
  },
  "0006": {
    async up(db) {
      await createTables(db, "rule_states", "rule_cursors", "rule_letters");
      await index(db, "rule_letters", "status", ["vhost", "rule", "status", "due_at", "letter_id"]).execute();
      const partial = {
        sent_at: ["vhost", "rule", "sent_at", "letter_id"],
        removed_at: ["removed_at"],
      };
      for (const [column, columns] of Object.entries(partial)) {
        await index(db, "rule_letters", column, columns).where(column, "is not", null).execute();
      }
      await index(db, "rule_letters", "identity", ["identity"]).where(sql.ref("sent_at"), "is not", null).execute();
    },
  },
  "0007": {
    async up(db) {
      await createTables(db, "alert_snoozes");
      await index(db, "actions", "actor", ["actor", "id"]).execute();
      await db.schema.alterTable("sessions").addColumn("sso", "text").execute();
      await createTables(db, "people");
      await index(db, "people", "name", ["name"]).unique().execute();
      await createTables(db, "approvals", "approval_edits");
      await index(db, "approvals", "unfinished", ["unfinished"]).execute();
    },
  },
};

/** The table that names the migrations that have run. It also marks a database as ours. */
export const MIGRATION_TABLE = "lazaret_migrations";

async function createTables(db: Kysely<unknown>, ...names: (keyof Tables)[]): Promise<void> {
  for (const name of names) {
    let table: CreateTableBuilder<string, string> = db.schema.createTable(name);
    for (const [column, { type, constrain }] of Object.entries<Column>(COLUMNS[name])) {
      table = table.addColumn(column, type, constrain);
    }
    const key = COMPOSITE_KEYS[name];
    await (key ? table.addPrimaryKeyConstraint(`${name}_key`, key) : table).execute();
  }
}

function index(db: Kysely<unknown>, table: keyof Tables, by: string, columns: string[]): CreateIndexBuilder<string> {
  return db.schema.createIndex(`${table}_by_${by}`).on(table).columns(columns);
}
