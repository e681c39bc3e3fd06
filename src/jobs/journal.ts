import { setImmediate } from "node:timers/promises";
import { setActionCount } from "../archive/actions.js";
import type { Archive, Writing } from "../archive/database.js";
import { addItems, claimLetters, type JobItemRow, pendingItems, releaseLetters, setOutcome } from "../archive/jobs.js";
import { fewEnoughToRead, readLetters } from "../archive/read.js";
import { editsAfter } from "../archive/versions.js";
import { LazaretError } from "../errors.js";
import { Plan, type PlanItem } from "../operations/plan.js";
import {
  type BulkPlanner,
  type Claim,
  type Journal,
  type Pending,
  type PendingItem,
  type PlannedOutcome,
  pendingInQueue,
  reportOf,
} from "../operations/replay/journal.js";
import { GONE, outcomeOf, type SkipReason, Tally } from "../operations/replay/report.js";
import type { SecondDeaths } from "../operations/replay/second-deaths.js";
import { ArchiveStore, deadLetterOf } from "../operations/store/archive.js";
import type { DeadLetter, Store } from "../operations/store/store.js";
import type { BrokerSession } from "../queue/session.js";
import type { Source } from "../queue/source.js";
import { BulkPlan } from "./bulk-plan.js";
import { canariesOf, changeRecord, type JobProgress, type JobRecord, needsWork } from "./job.js";
import { LEASE_MS, newOwner } from "./lease.js";
import { secondDeathsOf } from "./second-deaths.js";

interface Settled {
  position: number;
  why: SkipReason | undefined;
}

const STORED_AT_ONCE = 1000;
/** Bounds both a stall of the event loop and the duplicates after a crash. */
const LARGEST_CLAIM = 200;
const TAKEN = { ...GONE, detail: "It was planned, but another replay has taken it since, or it was discarded." };
const EDITED: SkipReason = { reason: "edited", detail: "It was edited after the plan was made. Replay it again." };

/**
 * The journal of the worker that has a job's lease. It notes outcomes as they happen, and `save` commits them together
 * with the counts and the letters' states, so that after a crash all three agree.
 */
export class JobJournal implements Journal {
  readonly archive: Archive;
  /** As it was last stored. */
  record: JobRecord;
  readonly replayId: string;
  readonly state: JobProgress;
  readonly tally: Tally;
  readonly resumableSince: Date;
  /** Those of the session that is at work. */
  warnings: ReadonlySet<string> = new Set();
  readonly #owner: string;
  readonly #onSaved: () => void;
  readonly #lost = new AbortController();
  readonly #added: JobItemRow[] = [];
  readonly #settled: Settled[] = [];
  #saving: Promise<unknown> = Promise.resolve();

  private constructor(archive: Archive, record: JobRecord, owner: string, onSaved: () => void) {
    this.archive = archive;
    this.record = record;
    this.replayId = record.replayId;
    this.state = structuredClone(record.journal);
    this.tally = new Tally(false, record.journal.report ?? undefined);
    this.resumableSince = new Date(record.startedAt ?? 0);
    this.#owner = owner;
    this.#onSaved = onSaved;
  }

  /** Takes the job's lease. `undefined` where there is nothing to do, or somebody else does it. */
  static async open(archive: Archive, id: number, onSaved: () => void): Promise<JobJournal | undefined> {
    const owner = newOwner();
    const record = await changeRecord(archive, id, async (record) => {
      if (record.owner !== null || !needsWork(record)) return;
      record.owner = owner;
      record.leaseUntil = Date.now() + LEASE_MS;
    });
    return record.owner === owner ? new JobJournal(archive, record, owner, onSaved) : undefined;
  }

  /** Aborts when a save finds the job paused, cancelled or given to another worker. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  get hasUnsavedOutcomes(): boolean {
    return this.#settled.length > 0;
  }

  add({ position, fingerprint, groupId, messageId }: PlanItem): void {
    this.#added.push({ position, print: fingerprint, group_id: groupId, message_id: messageId, outcome: "pending" });
    this.widenSpan(position, position);
  }

  widenSpan(from: number, to: number): void {
    const [lowest, highest] = this.state.span;
    this.state.span = [Math.min(lowest || from, from), Math.max(highest, to)];
  }

  bulkPlanner(store: Store, count: (outcome: PlannedOutcome, count: number) => void): BulkPlanner | undefined {
    const { selection, groupBy } = this.record.request;
    const { group: _, deadlineMs: __, ...conditions } = selection;
    const isWholeRange = [groupBy, ...Object.values(conditions)].every((value) => value === undefined);
    return isWholeRange && store instanceof ArchiveStore && !store.masks ? new BulkPlan(this, store, count) : undefined;
  }

  async pending(store: Store, claim: Claim, signal: AbortSignal | undefined): Promise<Pending> {
    if (store.kind === "archive") {
      const claims = new Claims(this, claim, signal);
      return { store: { open: async () => claims }, take: (letter) => claims.items.get(letter) };
    }
    const plan = new Plan();
    for await (const rows of pendingItems(this.archive, this.record.id)) for (const row of rows) plan.add(itemOf(row));
    return pendingInQueue(store, plan, claim);
  }

  settle({ position }: PendingItem, why?: SkipReason): void {
    this.#settled.push({ position, why });
    this.state.brokenReads &&= 1;
  }

  secondDeaths(session: BrokerSession, store: Store, signal: AbortSignal | undefined): SecondDeaths {
    return secondDeathsOf(this.archive, this.record, { session, store, signal }, (count) => this.noteDeaths(count));
  }

  /** Notes how many of its messages a search has found dead again. */
  noteDeaths(count: number): void {
    this.state.diedAgain = Math.max(this.state.diedAgain, Math.min(count, this.tally.counts.replayed));
  }

  /** Commits what has been noted, and then `more`, and renews the lease. After a failure, the next save has it all. */
  save(more?: (record: JobRecord, trx: Writing) => Promise<void>): Promise<void> {
    const saved = this.#saving.then(() => this.#save(more));
    this.#saving = saved.catch(() => {});
    return saved;
  }

  async #save(more: Parameters<JobJournal["save"]>[0]): Promise<void> {
    const added = [...this.#added];
    const settled = [...this.#settled];
    const state = this.#snapshot();
    this.record = await changeRecord(this.archive, this.record.id, async (record, trx) => {
      if (record.owner !== this.#owner) {
        this.#lost.abort();
        const job = `Job ${record.id} on "${record.request.queue}"`;
        throw new LazaretError("CLOSED", `${job} was taken from this process, which had stalled. Look at its state.`);
      }
      record.leaseUntil = Date.now() + LEASE_MS;
      record.journal = state;
      await addItems(trx, record.id, added);
      for (const { why, positions } of byReason(settled)) await storeOutcomes(trx, record, positions, why);
      await more?.(record, trx);
    });
    this.#added.splice(0, added.length);
    this.#settled.splice(0, settled.length);
    if (!needsWork(this.record)) this.#lost.abort();
    this.#onSaved();
  }

  #snapshot(): JobProgress {
    const { record, state, tally } = this;
    if (record.state !== "planning" && state.plan) {
      const warnings = [...(state.report?.warnings ?? []), ...this.warnings];
      const soFar = { ...state.plan.report, dryRun: false, stopped: null, warnings };
      state.report = reportOf(tally, canariesOf(record, state), soFar);
      state.progress.done = tally.counts.selected;
    }
    return structuredClone(state);
  }
}

function itemOf({ position, print, group_id, message_id }: JobItemRow): PlanItem {
  return { position, fingerprint: print, groupId: group_id, messageId: message_id };
}

function byReason(settled: readonly Settled[]): { why?: SkipReason; positions: number[] }[] {
  const batches: { why?: SkipReason; positions: number[] }[] = [];
  const filling = new Map<string | undefined, number[]>();
  for (const { position, why } of settled) {
    let positions = filling.get(why?.reason);
    if (!positions || positions.length >= STORED_AT_ONCE) {
      positions = [];
      filling.set(why?.reason, positions);
      batches.push({ why, positions });
    }
    positions.push(position);
  }
  return batches;
}

async function storeOutcomes(trx: Writing, record: JobRecord, positions: number[], why?: SkipReason): Promise<void> {
  const actionId = String(record.actionId);
  await setOutcome(trx, record.id, positions, why ? outcomeOf(why) : "replayed");
  if (record.request.from === "archive") {
    // The reason and not the detail, which can quote the message.
    const event = { actionId, kind: why ? "replay-failed" : "replayed", note: why?.reason };
    await releaseLetters(trx, record.id, { ids: positions, to: why ? "open" : "replayed", event });
  } else if (!why) await setActionCount(trx, actionId, record.journal.report?.replayed ?? 0);
}

/** Claims a job's archived letters as a pass asks for them, so that no other job sends them too. */
class Claims implements Source<DeadLetter> {
  readonly total: number;
  readonly shortfall = undefined;
  readonly items = new WeakMap<DeadLetter, PendingItem>();
  readonly #journal: JobJournal;
  readonly #claim: Claim;
  readonly #signal: AbortSignal | undefined;
  readonly #pages: AsyncGenerator<JobItemRow[], undefined>;
  #ahead: PendingItem[] = [];

  constructor(journal: JobJournal, claim: Claim, signal: AbortSignal | undefined) {
    this.total = claim.count;
    this.#journal = journal;
    this.#claim = claim;
    this.#signal = signal;
    this.#pages = pendingItems(journal.archive, journal.record.id);
  }

  async next(most: number): Promise<DeadLetter[]> {
    const { wants, oneAtATime } = this.#claim;
    while (!this.#signal?.aborted) {
      if (wants) this.#ahead = this.#ahead.filter(wants);
      if (this.#ahead.length === 0) {
        const { value } = await this.#pages.next();
        if (!value) break;
        this.#ahead = value.map(itemOf);
        continue;
      }
      const next = this.#ahead.slice(0, oneAtATime ? 1 : Math.min(most, LARGEST_CLAIM));
      const ids = next.map(({ position }) => String(position));
      const letters = await this.#take(await fewEnoughToRead(this.#journal.archive.db, ids));
      await setImmediate();
      if (letters.length > 0) return letters;
    }
    return [];
  }

  /** The journal has heard of the outcomes from the pass. */
  async leave(): Promise<void> {
    if (this.#journal.hasUnsavedOutcomes) await this.#journal.save();
  }

  close(): Promise<void> {
    return this.#journal.save((record, trx) => releaseLetters(trx, record.id));
  }

  async #take(ids: readonly string[]): Promise<DeadLetter[]> {
    const journal = this.#journal;
    let claimed: string[] = [];
    let edited = new Set<string>();
    await journal.save(async (record, trx) => {
      if (!needsWork(record)) return;
      const version = record.startedWithVersion;
      if (version !== undefined) edited = new Set((await editsAfter(trx, version, { ids })).map(({ id }) => id));
      const unchanged = ids.filter((id) => !edited.has(id));
      claimed = await claimLetters(trx, record.id, unchanged);
    });
    if (!needsWork(journal.record)) return [];
    const stored = new Map((await readLetters(journal.archive.db, claimed)).map((letter) => [letter.id, letter]));
    return this.#ahead.splice(0, ids.length).flatMap((item) => {
      const found = stored.get(String(item.position));
      if (!found) {
        const why = edited.has(String(item.position)) ? EDITED : TAKEN;
        journal.tally.skipped(why);
        this.#claim.onGone(item, why);
        return [];
      }
      const letter = deadLetterOf(found);
      this.items.set(letter, item);
      return [letter];
    });
  }
}
