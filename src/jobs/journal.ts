import type { Archive, Writing } from "../archive/database.js";
import { addItems, type Item, releaseLetters, setOutcome } from "../archive/jobs.js";
import { rowId } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { outcomeOf, type SkipReason, Tally } from "../operations/replay/report.js";
import { LEASE_MS, newOwner } from "./lease.js";
import { changeRecord, type JobProgress, type JobRecord } from "./record.js";
import { reportOf } from "./report.js";

/**
 * One worker's turn at a job. It notes outcomes as they happen, and `save` commits them together with the counts and
 * the letters' states, so that after a crash all three agree.
 */
export class JobJournal {
  readonly archive: Archive;
  /** As it was last stored. */
  record: JobRecord;
  readonly standing: JobProgress;
  readonly tally: Tally;
  warnings: ReadonlySet<string> = new Set();
  readonly #owner: string;
  readonly #onSaved: () => void;
  readonly #lost = new AbortController();
  readonly #selected: Item[] = [];
  readonly #outcomes: { position: number; stay: SkipReason | undefined }[] = [];
  #saving: Promise<unknown> = Promise.resolve();

  private constructor(archive: Archive, record: JobRecord, owner: string, onSaved: () => void) {
    this.archive = archive;
    this.record = record;
    this.standing = structuredClone(record.standing);
    this.tally = new Tally(false, record.standing.report ?? undefined);
    this.#owner = owner;
    this.#onSaved = onSaved;
  }

  /** Takes the job's lease. `undefined` where there is nothing to do, or somebody else does it. */
  static async open(archive: Archive, id: number, onSaved: () => void): Promise<JobJournal | undefined> {
    const owner = newOwner();
    const record = await changeRecord(archive, id, async (record) => {
      if (record.owner !== null || !wantsWork(record)) return;
      record.owner = owner;
      record.leaseUntil = Date.now() + LEASE_MS;
    });
    return record.owner === owner ? new JobJournal(archive, record, owner, onSaved) : undefined;
  }

  /** Aborts when a save finds the job paused, cancelled or given to another worker. */
  get signal(): AbortSignal {
    return this.#lost.signal;
  }

  get hasOutcomes(): boolean {
    return this.#outcomes.length > 0;
  }

  select(item: Item): void {
    this.#selected.push(item);
    const [first] = this.standing.span;
    this.standing.span = [first || item.position, item.position];
  }

  /** Call it in the same tick as the tally counts the message. Without `stay`, it was replayed. */
  settle({ position, group_id }: Item, stay?: SkipReason): void {
    this.#outcomes.push({ position, stay });
    this.standing.brokenReads &&= 1;
    const canary = this.standing.canaries.find(({ group }) => group.id === group_id);
    if (canary) canary.pending--;
  }

  /** Commits what has been noted, and then `more`, and renews the lease. After a failure, the next save has it all. */
  save(more?: (record: JobRecord, trx: Writing) => Promise<void>): Promise<void> {
    const saved = this.#saving.then(() => this.#save(more));
    this.#saving = saved.catch(() => {});
    return saved;
  }

  async #save(more: Parameters<JobJournal["save"]>[0]): Promise<void> {
    const selected = [...this.#selected];
    const outcomes = [...this.#outcomes];
    const standing = this.#snapshot();
    this.record = await changeRecord(this.archive, this.record.id, async (record, trx) => {
      if (record.owner !== this.#owner) {
        this.#lost.abort();
        const subject = `Job ${record.id} on "${record.request.queue}"`;
        throw new LazaretError(
          "CLOSED",
          `${subject} was taken from this process, which had stalled. Look at its state.`,
        );
      }
      record.leaseUntil = Date.now() + LEASE_MS;
      record.standing = standing;
      await addItems(trx, record.id, selected);
      for (const { stay, positions } of byStay(outcomes)) await store(trx, record, positions, stay);
      await more?.(record, trx);
    });
    this.#selected.splice(0, selected.length);
    this.#outcomes.splice(0, outcomes.length);
    if (!wantsWork(this.record)) this.#lost.abort();
    this.#onSaved();
  }

  #snapshot(): JobProgress {
    const { record, standing, tally } = this;
    if (record.state !== "planning" && standing.plan) {
      standing.report = reportOf(record, standing, tally, this.warnings);
      standing.progress.done = tally.counts.selected;
    }
    return structuredClone(standing);
  }
}

export function wantsWork({ state }: Pick<JobRecord, "state">): boolean {
  return state === "planning" || state === "running";
}

const STORED_AT_ONCE = 1000;

function byStay(
  outcomes: readonly { position: number; stay: SkipReason | undefined }[],
): { stay?: SkipReason; positions: number[] }[] {
  const batches: { stay?: SkipReason; positions: number[] }[] = [];
  const filling = new Map<string | undefined, number[]>();
  for (const { position, stay } of outcomes) {
    let positions = filling.get(stay?.reason);
    if (!positions || positions.length >= STORED_AT_ONCE) {
      positions = [];
      filling.set(stay?.reason, positions);
      batches.push({ stay, positions });
    }
    positions.push(position);
  }
  return batches;
}

async function store(
  trx: Writing,
  record: JobRecord,
  positions: number[],
  stay: SkipReason | undefined,
): Promise<void> {
  const { id, request } = record;
  const actionId = String(record.actionId);
  await setOutcome(trx, id, positions, stay ? outcomeOf(stay) : "replayed");
  if (request.from === "archive") {
    // The reason and not the detail, which can quote the message.
    const event = { actionId, kind: stay ? "replay-failed" : "replayed", note: stay?.reason };
    await releaseLetters(trx, id, { ids: positions, to: stay ? "open" : "replayed", event });
  } else if (!stay) {
    // The total and not an increment, since a save whose answer was lost is made again.
    await trx
      .updateTable("actions")
      .set({ count: record.standing.report?.replayed ?? 0 })
      .where("id", "=", rowId(actionId))
      .execute();
  }
}
