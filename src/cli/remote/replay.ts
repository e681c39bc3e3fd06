import { hasCode, LazaretError, messageOf } from "../../errors.js";
import { checkFewGroups } from "../../operations/replay/canaries.js";
import type { ReplayControls } from "../../operations/replay/engine.js";
import type { PlannedReplay } from "../../operations/replay/from-queue.js";
import type { CanaryReport, ReplayReport } from "../../operations/replay/report.js";
import type { ReplayPace } from "../../operations/replay/request.js";
import { type ApiJob, type ApiJobRequest, job as jobShape } from "../../server/schemas/jobs.js";
import { backoff, pause } from "../../waiting.js";
import { note, warn } from "../output.js";
import type { ServiceClient } from "./client.js";

const LONGEST_GAP_MS = 1000;
/** A job is given up for lost when so many requests for it in a row have failed. */
const MOST_FAILURES = 5;

/** Has the service plan a replay as a job. Closing the plan cancels the job, unless its start was asked for. */
export async function planRemoteReplay(
  client: ServiceClient,
  request: ApiJobRequest,
  reason: string | undefined,
  { signal, onProgress }: ReplayControls,
): Promise<PlannedReplay> {
  const created = await client.post("/api/jobs", request, jobShape, { signal });
  let isStartAsked = false;
  async function close(): Promise<void> {
    // The service drops a plan after an hour anyway.
    if (!isStartAsked) await client.post(`${pathOf(created)}/cancel`, { reason }, jobShape).catch(() => {});
  }

  async function execute({ canary }: ReplayPace, controls: ReplayControls): Promise<ReplayReport> {
    controls.signal?.throwIfAborted();
    isStartAsked = true;
    // Ctrl-C does not break this request off, or nobody would know whether there is a job to cancel.
    const started = await client
      .post(`${pathOf(created)}/start`, { canary, reason }, jobShape)
      .catch((error: unknown) => {
        if (!hasCode(error, "UNREACHABLE")) throw error;
        throw withJobState(error, client, created, "may have started, and then goes on in the service");
      });
    const job = await follow(client, started, reason, controls).catch((error: unknown) => {
      throw withJobState(error, client, created, "goes on in the service");
    });
    if (job.state === "failed" || !job.report) throw failureOf(job);
    const report = reportOf(job, job.report, job.canaries, false);
    return { ...report, warnings: [...new Set([...(job.plan?.report.warnings ?? []), ...report.warnings])] };
  }

  try {
    let job = created;
    for await (job of polled(client, created, signal)) {
      onProgress?.({ done: job.progress.done, total: job.progress.total });
      if (job.state !== "planning") break;
    }
    signal?.throwIfAborted();
    if (!job.plan) throw failureOf(job);
    const { sendable, canaries } = job.plan;
    if (request.canary) checkFewGroups(canaries);
    const report = reportOf(job, job.plan.report, (request.canary && canaries) || [], true);
    return { report, sendable, canaries, execute, close };
  } catch (error) {
    await close();
    throw error;
  }
}

/** Shows a started job's progress, and gives the job once it has ended. The signal cancels it. */
async function follow(
  client: ServiceClient,
  started: ApiJob,
  reason: string | undefined,
  { signal, onProgress, onCanaries }: ReplayControls,
): Promise<ApiJob> {
  let shownCanaries: "none" | "sent" | "judged" = "none";
  for await (const job of polled(client, started, signal)) {
    const { canaries, progress, state, problem } = job;
    const isSent = canaries.some(({ deadline }) => deadline !== null);
    const isJudged = canaries.length > 0 && canaries.every(({ verdict }) => verdict !== null);
    if (isJudged ? shownCanaries !== "judged" : isSent && shownCanaries === "none") {
      shownCanaries = isJudged ? "judged" : "sent";
      onCanaries?.(canaries);
    }
    onProgress?.({ ...progress, waitingFor: progress.waitingFor ?? undefined });
    if (job.finishedAt !== null) return job;
    if (state === "paused") warn([`Job ${job.id} was paused in the service. This waits until it is resumed.`]);
    if (problem !== null) warn([problem]);
  }

  await client.post(`${pathOf(started)}/cancel`, { reason }, jobShape).catch(async (error: unknown) => {
    // It may just have ended, or somebody else has cancelled it.
    const { state, finishedAt } = await client.get(pathOf(started), jobShape);
    if (finishedAt === null && state !== "cancelling") throw error;
  });
  let job = started;
  for await (job of polled(client, started)) if (job.finishedAt !== null) break;
  if (job.state === "cancelled") note(`Job ${job.id} was cancelled in the service.`);
  return job;
}

/** The job as it is now, again and again until the signal aborts. It outlasts a short outage. */
async function* polled(client: ServiceClient, first: ApiJob, signal?: AbortSignal): AsyncGenerator<ApiJob> {
  yield first;
  for (let polls = 0, failures = 0; !signal?.aborted; polls++) {
    await pause(backoff(polls, LONGEST_GAP_MS), signal);
    try {
      yield await client.get(pathOf(first), jobShape, signal);
      failures = 0;
    } catch (error) {
      if (signal?.aborted) return;
      if (!hasCode(error, "UNREACHABLE") || ++failures >= MOST_FAILURES) throw error;
    }
  }
}

function pathOf({ id }: ApiJob): string {
  return `/api/jobs/${encodeURIComponent(id)}`;
}

function reportOf(
  { queue }: ApiJob,
  outcome: NonNullable<ApiJob["report"]>,
  canaries: readonly (CanaryReport & { sentAt?: unknown; deadline?: unknown })[],
  dryRun: boolean,
): ReplayReport {
  const reported = canaries.map(({ sentAt: _, deadline: __, ...canary }) => canary);
  // The API's types are looser than the engine's in `reasons` and `destinations`, which are only printed here.
  return { ...outcome, queue, dryRun, canaries: reported } as ReplayReport;
}

function failureOf({ id, queue, problem, problemCode, report }: ApiJob): LazaretError {
  const known = (["INVALID_INPUT", "NOT_FOUND", "UNREACHABLE", "ACCESS_REFUSED", "UNSAFE"] as const).find(
    (code) => code === problemCode,
  );
  const sent = report?.replayed ? `\nJob ${id} had replayed ${report.replayed} messages by then.` : "";
  return new LazaretError(known ?? "BROKER_ERROR", `${problem ?? `Job ${id} on "${queue}" has ended.`}${sent}`);
}

/** Adds what becomes of the job to an error after which the command cannot follow it. */
function withJobState(error: unknown, client: ServiceClient, job: ApiJob, state: string): unknown {
  const where = `Job ${job.id} ${state}. Follow or cancel it at ${client.link("job", job.id)}`;
  const code = error instanceof LazaretError ? error.code : "UNREACHABLE";
  return new LazaretError(code, `${messageOf(error)}\n${where}`, { cause: error });
}
