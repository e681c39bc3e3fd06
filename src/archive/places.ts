import type { Expression, ExpressionBuilder, SqlBool } from "kysely";
import type { Archive, Tables } from "./database.js";

/** Whether a reader may see what belongs to a queue, to a whole vhost (no queue), or to the service (no vhost). */
export type IsVisible = (subject: { vhost: string | null; queue: string | null }) => boolean;

/** A condition for the rows of `table` that are visible, so that a page is full whatever lies between its rows. */
export async function whereVisible<Table extends "actions" | "jobs">(
  { db }: Archive,
  table: Table,
  isVisible: IsVisible,
): Promise<(eb: ExpressionBuilder<Tables, Table>) => Expression<SqlBool>> {
  const present = await db
    .selectFrom(table as "actions")
    .select(["vhost", "queue"])
    .distinct()
    .execute();
  const byVhost = new Map<string | null, (string | null)[]>();
  for (const { vhost, queue } of present.filter(isVisible)) {
    if (!byVhost.get(vhost)?.push(queue)) byVhost.set(vhost, [queue]);
  }
  return (builder) => {
    const eb = builder as unknown as ExpressionBuilder<Tables, "actions">;
    const isAmong = (column: "vhost" | "queue", values: (string | null)[]): Expression<SqlBool> => {
      const names = values.filter((value) => value !== null);
      return eb.or([
        ...(names.length > 0 ? [eb(column, "in", names)] : []),
        ...(values.includes(null) ? [eb(column, "is", null)] : []),
      ]);
    };
    return eb.or([...byVhost].map(([vhost, queues]) => eb.and([isAmong("vhost", [vhost]), isAmong("queue", queues)])));
  };
}
