import { randomUUID } from "node:crypto";
import type { Archive } from "../archive/database.js";
import { rowId } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { compileFilter } from "../operations/filter/filter.js";
import { checkRequest } from "../operations/replay/request.js";
import { type JobRequest, MAX_IDS } from "./job.js";
import { addRecord, type JobRecord, replayRequestOf } from "./record.js";

/** Stores a job as `planning`. Throws INVALID_INPUT for a mistake that shows without reading a message. */
export async function createJob(
  archive: Archive,
  request: JobRequest,
  { actor, attended }: Pick<JobRecord, "actor" | "attended">,
): Promise<JobRecord> {
  checkRequest(replayRequestOf(request));
  checkIds(request);
  await compileFilter(request.selection, request.queue);
  return archive.write((trx) =>
    addRecord(trx, {
      ...{ request, actor, attended, state: "planning", replayId: randomUUID(), actionId: null },
      ...{ createdAt: Date.now(), startedAt: null, finishedAt: null, owner: null, leaseUntil: null },
      newestLetter: 0,
      standing: {
        progress: { done: 0, total: 0, waitingFor: null },
        ...{ plan: null, report: null, diedAgain: 0, problem: null, canaries: [], span: [0, 0] },
      },
    }),
  );
}

function checkIds({ from, queue, selection: { ids } }: JobRequest): void {
  if (ids === undefined) return;
  if (ids.length === 0 || ids.length > MAX_IDS) {
    const problem = `A replay of "${queue}" takes 1 to ${MAX_IDS} ids, not ${ids.length}.`;
    throw new LazaretError("INVALID_INPUT", `${problem} Select more by group or by filter.`);
  }
  if (from === "archive") for (const id of ids) rowId(id);
}
