import type { Kysely, Migration } from "kysely";
import * as actions from "./schema/actions.js";
import * as alerts from "./schema/alerts.js";
import * as attempts from "./schema/attempts.js";
import * as cold from "./schema/cold.js";
import * as counts from "./schema/counts.js";
import * as jobs from "./schema/jobs.js";
import * as letters from "./schema/letters.js";
import * as samples from "./schema/samples.js";
import * as sessions from "./schema/sessions.js";
import * as tokens from "./schema/tokens.js";

// biome-ignore format: one subject a line
export type Tables =
  & letters.LetterTables
  & counts.CountTables
  & alerts.AlertTables
  & samples.SampleTables
  & jobs.JobTables
  & tokens.TokenTables
  & sessions.SessionTables
  & cold.ColdTables
  & attempts.AttemptTables
  & actions.ActionTables;

/** One entry for each format. Users' databases have run these, so a change of format is a new entry. */
export const MIGRATIONS: Readonly<Record<string, Migration>> = {
  "0001": {
    async up(db: Kysely<unknown>): Promise<void> {
      await letters.create(db);
      await counts.create(db);
      await alerts.create(db);
      await samples.create(db);
      await jobs.create(db);
      await tokens.create(db);
      await actions.create(db);
    },
  },
  "0002": { up: cold.create },
  "0003": {
    async up(db: Kysely<unknown>): Promise<void> {
      await sessions.create(db);
      await alerts.indexUnfinished(db);
    },
  },
  "0004": { up: attempts.create },
};

/** The table that names the migrations that have run. It also marks a database as ours. */
export const MIGRATION_TABLE = "lazaret_migrations";
