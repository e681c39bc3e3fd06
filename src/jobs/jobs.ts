import type { LogQuery, Paging } from "../archive/actions.js";
import type { Archive, Writing } from "../archive/database.js";
import { pageOfItems, secondDeaths, startedJobs } from "../archive/jobs.js";
import { rowId } from "../archive/letter.js";
import { authorize, authorizeChange, type Caller, maySee, visibleTo } from "../auth/caller.js";
import { LazaretError } from "../errors.js";
import { Operations, type ReplayRequest } from "../operations/operations.js";
import type { ReplayPace } from "../operations/replay/request.js";
import { authorizeSending, limitToCaller } from "../operations/replay/rights.js";
import { holdForApproval } from "./approvals/request.js";
import {
  canariesOf,
  changeRecord,
  isFinished,
  type Job,
  type JobRecord,
  noSuchJob,
  readRecord,
  recordOf,
} from "./job.js";
import type { JobRunner } from "./runner.js";
import { cancel, create, pause, requireVersion, resume, start } from "./transitions.js";

/** One selected message of a job. */
interface JobMessage {
  /** As in `Selection.ids`. */
  id: string;
  messageId: string | null;
  outcome: "pending" | "replayed" | "failed" | "skipped";
  /** The archived letter that it became when it died again. */
  diedAgainAs: string | null;
}

interface JobMessageQuery extends Paging {
  /** Only those that are in the archive again. */
  diedAgain?: boolean;
}

interface JobMessagePage {
  messages: JobMessage[];
  cursor: string | null;
}

/**
 * A service's replay jobs, for one caller. A method fails with NOT_FOUND for a job that is unknown or on a queue that
 * they may not see, and with INVALID_INPUT where its state forbids the change.
 */
export class Jobs {
  readonly #runner: JobRunner;
  readonly #archive: Archive;
  readonly #caller: Caller;

  constructor(runner: JobRunner, caller: Caller) {
    this.#runner = runner;
    this.#archive = runner.options.archive;
    this.#caller = caller;
  }

  /** Checks the request and gives the job at once, as `planning`. Nothing is sent until `start`. */
  async plan(request: ReplayRequest): Promise<Job> {
    await new Operations(this.#runner.options, this.#caller).replayFilter(request);
    const record = await create(this.#archive, limitToCaller(this.#caller, request), this.#caller.name, false);
    this.#runner.changed(record);
    return this.#jobOf(record);
  }

  /**
   * Starts a job that is `planned`, or one that is `planning` as soon as its selection is frozen. With `version`, it
   * sends no letter that was edited after that, and fails with UNSAFE if there is one already. Throws
   * `AwaitsApproval` where it needs a second person.
   */
  async start(id: string, { version, ...pace }: ReplayPace & { version?: string }): Promise<Job> {
    const job = await this.#read(id);
    authorizeChange(this.#caller, job.request);
    authorizeSending(this.#caller, job.request);
    await holdForApproval(this.#runner.options, this.#caller, job, { version, ...pace });
    return this.#change(id, async (record, trx, actor) => {
      if (record.isForeground) {
        throw new LazaretError("INVALID_INPUT", `Job ${id} is a command's plan. Answer that command, or plan anew.`);
      }
      if (version !== undefined) await requireVersion(record, trx, version);
      await start(record, trx, pace, actor);
    });
  }

  /** The messages that are on their way still arrive, and are counted, just after this. */
  pause(id: string): Promise<Job> {
    return this.#change(id, pause);
  }

  resume(id: string): Promise<Job> {
    return this.#change(id, (record, trx, actor) => {
      authorizeChange(actor, record.request);
      authorizeSending(actor, record.request);
      return resume(record, trx, actor);
    });
  }

  cancel(id: string): Promise<Job> {
    return this.#change(id, cancel);
  }

  async get(id: string): Promise<Job> {
    return this.#jobOf(await this.#read(id));
  }

  /** Started jobs, newest first. */
  async list({ limit = 50, ...query }: LogQuery = {}): Promise<{ jobs: Job[]; cursor: string | null }> {
    const rows = await startedJobs(
      this.#archive,
      { ...query, limit: limit + 1 },
      this.#caller.vhosts,
      visibleTo(this.#caller),
    );
    const jobs: Job[] = [];
    for (const row of rows.slice(0, limit)) jobs.push(await this.#jobOf(recordOf(row)));
    return { jobs, cursor: rows.length > limit ? (jobs.at(-1)?.id ?? null) : null };
  }

  /** A job's plan, with what became of each message. */
  async messages(id: string, query: JobMessageQuery = {}): Promise<JobMessagePage> {
    return messagesOf(this.#archive, await this.#read(id), query);
  }

  async #read(id: string): Promise<JobRecord> {
    const record = await readRecord(this.#archive.db, rowId(id));
    if (!maySee(this.#caller, record.request)) throw noSuchJob(id);
    return record;
  }

  async #change(id: string, change: (record: JobRecord, trx: Writing, actor: Caller) => Promise<void>): Promise<Job> {
    authorize(this.#caller, "operator", (await this.#read(id)).request);
    const record = await changeRecord(this.#archive, rowId(id), (latest, trx) => change(latest, trx, this.#caller));
    this.#runner.changed(record);
    return this.#jobOf(record);
  }

  async #jobOf(record: JobRecord): Promise<Job> {
    const { state, request, actor, createdAt, startedAt, finishedAt, journal } = record;
    const { progress, plan, report, problem } = journal;
    const canaries = canariesOf(record, journal);
    const diedAgain = await countDiedAgain(this.#archive, record);
    const times = { createdAt, startedAt, finishedAt };
    return {
      id: String(record.id),
      state,
      request,
      actor,
      ...times,
      progress,
      plan,
      report,
      canaries,
      diedAgain,
      deathsCountedAt: journal.deathsCountedAt,
      version: record.version,
      problem,
      problemCode: journal.problemCode,
    };
  }
}

/** A page of a job's selection, with what became of each message. */
async function messagesOf(archive: Archive, record: JobRecord, query: JobMessageQuery): Promise<JobMessagePage> {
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
      id: print ?? String(position),
      messageId,
      diedAgainAs: null,
      outcome: outcome === "pending" ? unsettled : outcome,
    },
  ]) ?? [...deaths];
  return {
    messages: rows.slice(0, limit).map(([, message]) => message),
    cursor: rows.length > limit ? String(rows[limit - 1]?.[0]) : null,
  };
}

/** The second deaths that the job saw itself or, if they are more, those that the archive has linked to it. */
async function countDiedAgain(archive: Archive, record: JobRecord): Promise<number> {
  let linked = 0;
  for await (const page of deathsOf(archive, record, 0)) linked += page.length;
  return Math.max(linked, record.journal.diedAgain);
}

async function* deathsOf(
  archive: Archive,
  { id, request, journal }: JobRecord,
  after: number,
  last = journal.span[1],
): ReturnType<typeof secondDeaths> {
  if (request.from !== "archive" || !journal.report?.replayed) return;
  yield* secondDeaths(archive, id, Math.max(after, journal.span[0] - 1), last);
}
