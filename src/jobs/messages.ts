import type { Archive } from "../archive/database.js";
import { pageOfItems, secondDeaths } from "../archive/jobs.js";
import { rowId } from "../archive/letter.js";
import { isFinished, type JobMessage } from "./job.js";
import type { JobRecord } from "./record.js";

export interface MessageQuery {
  /** Only those that are in the archive again. */
  diedAgain?: boolean;
  cursor?: string;
  /** Default: 100. */
  limit?: number;
}

export interface MessagePage {
  messages: JobMessage[];
  cursor: string | null;
}

/** A page of a job's selection, with what became of each message. */
export async function messagesOf(archive: Archive, record: JobRecord, query: MessageQuery): Promise<MessagePage> {
  const { cursor = "0", limit = 100 } = query;
  const after = rowId(cursor);
  const items = query.diedAgain ? undefined : await pageOfItems(archive, record.id, after, limit + 1);
  const deaths = new Map<number, JobMessage>();
  for await (const page of deathsOf(archive, record, after, items && (items.at(-1)?.position ?? 0))) {
    for (const { position, message_id: messageId, later_id } of page) {
      deaths.set(position, { id: String(position), messageId, outcome: "replayed", diedAgainAs: String(later_id) });
    }
    if (deaths.size > limit) break;
  }
  const unsettled = isFinished(record.state) ? "skipped" : "pending";
  const rows = items?.map(({ position, print, message_id: messageId, outcome }): [number, JobMessage] => [
    position,
    deaths.get(position) ?? {
      ...{ id: print ?? String(position), messageId, diedAgainAs: null },
      outcome: outcome === "pending" ? unsettled : outcome,
    },
  ]) ?? [...deaths];
  return {
    messages: rows.slice(0, limit).map(([, message]) => message),
    cursor: rows.length > limit ? String(rows[limit - 1]?.[0]) : null,
  };
}

/** The second deaths that the job saw itself or, if they are more, those that the archive has linked to it. */
export async function countDiedAgain(archive: Archive, record: JobRecord): Promise<number> {
  let linked = 0;
  for await (const page of deathsOf(archive, record, 0)) linked += page.length;
  return Math.max(linked, record.standing.diedAgain);
}

async function* deathsOf(
  archive: Archive,
  { id, request, standing }: JobRecord,
  after: number,
  last = standing.span[1],
): ReturnType<typeof secondDeaths> {
  if (request.from !== "archive" || !standing.report?.replayed) return;
  yield* secondDeaths(archive, id, Math.max(after, standing.span[0] - 1), last);
}
