import type { Kysely } from "kysely";
import { required } from "./columns.js";

export interface AttemptTables {
  /** The attempts to read a queue that may have used up deliveries and got nothing for them. */
  read_attempts: {
    vhost: string;
    queue: string;
    reader: "archiver" | "look";
    /** How many there have been in a row. One that is under way is among them, since a kill would leave no trace. */
    count: number;
    /** The count that an operator has allowed by resuming, or 0. */
    allowed: number;
    /** The random id of the latest attempt. Null once that has ended with every delivery settled. */
    latest: string | null;
    /** Rises with each change of the row, and so shows that an attempt is at work. */
    version: number;
    /** While reading is stopped: the id of the entry in the action log that says so. */
    stop_id: number | null;
  };
}

export async function create(db: Kysely<unknown>): Promise<void> {
  await db.schema
    .createTable("read_attempts")
    .addColumn("vhost", "text", required)
    .addColumn("queue", "text", required)
    .addColumn("reader", "text", required)
    .addColumn("count", "bigint", required)
    .addColumn("allowed", "bigint", required)
    .addColumn("latest", "text")
    .addColumn("version", "bigint", required)
    .addColumn("stop_id", "bigint")
    .addPrimaryKeyConstraint("read_attempts_key", ["vhost", "queue", "reader"])
    .execute();
}
