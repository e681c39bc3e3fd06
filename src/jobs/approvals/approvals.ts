import type { LogQuery, Paging } from "../../archive/actions.js";
import type { ApprovalAction, ApprovalState } from "../../archive/approval-names.js";
import {
  type Approval,
  type Content,
  itemsIdOf,
  listApprovals,
  readApproval,
  readContent,
  waitingApprovals,
} from "../../archive/approvals.js";
import type { Archive, Writing } from "../../archive/database.js";
import { editLetterIn } from "../../archive/edit.js";
import { pageOfItems } from "../../archive/jobs.js";
import { type Place, rowId, type StoredLetter } from "../../archive/letter.js";
import { readLetters } from "../../archive/read.js";
import { currentVersion } from "../../archive/versions.js";
import { authorize, authorizeChange, type Caller, maySee } from "../../auth/caller.js";
import { hasCode, LazaretError } from "../../errors.js";
import { decide } from "../../operations/approvals/request.js";
import { ApprovalPolicy } from "../../operations/approvals/rules.js";
import { authorizePlanned } from "../../operations/replay/rights.js";
import { readRecord, saveRecord } from "../job.js";
import type { JobRunner } from "../runner.js";
import { start } from "../transitions.js";
import { actorOf, review } from "./review.js";
import { changeApproval, refreshed, runDiscard } from "./upkeep.js";

export interface ApprovalDetail {
  approval: Approval;
  mayDecide: boolean;
  /** For an edit that waits: the letter as it is now, and its new bytes. Both are unmasked. */
  edit?: { letter: StoredLetter; content: Content };
}

interface ApprovalPage {
  approvals: Approval[];
  /** How many wait in all the queues that the caller may see. */
  waiting: number;
  cursor: string | null;
}

interface MessagePage {
  messages: { id: string | null; messageId: string | null }[];
  cursor: string | null;
}

/**
 * The changes that need a second person, for one caller. A method fails with NOT_FOUND for an approval that they may
 * not see, and a decision fails with UNSAFE where the approval no longer waits.
 */
export class Approvals {
  readonly #runner: JobRunner;
  readonly #archive: Archive;
  readonly #caller: Caller;

  constructor(runner: JobRunner, caller: Caller) {
    this.#runner = runner;
    this.#archive = runner.options.archive;
    this.#caller = caller;
  }

  /** For each kind of change to a queue, the most messages that need no approval. Null where no number does. */
  thresholds(place: Place): Record<ApprovalAction, number | null> {
    authorize(this.#caller, "viewer", place);
    const above = (action: ApprovalAction): number | null =>
      new ApprovalPolicy(this.#runner.options.approvals, action, place).above;
    return { replay: above("replay"), edit: above("edit"), discard: above("discard") };
  }

  /** The newest first. */
  async list({ limit = 50, ...query }: LogQuery & { state?: ApprovalState } = {}): Promise<ApprovalPage> {
    let waiting = 0;
    for (const approval of await waitingApprovals(this.#archive.db)) {
      if (maySee(this.#caller, approval) && (await refreshed(this.#archive, approval)).state === "waiting") waiting++;
    }
    const approvals: Approval[] = [];
    for await (const approval of listApprovals(this.#archive, query)) {
      if (!maySee(this.#caller, approval)) continue;
      if (approvals.length === limit) return { approvals, waiting, cursor: String(approvals.at(-1)?.id) };
      approvals.push(approval);
    }
    return { approvals, waiting, cursor: null };
  }

  async get(id: string): Promise<ApprovalDetail> {
    const { db } = this.#archive;
    const approval = await refreshed(this.#archive, await this.#read(id));
    if (approval.state !== "waiting") return { approval, mayDecide: false };
    const mayDecide = await this.#checkSecondPerson(approval).then(
      () => true,
      (error: unknown) => (hasCode(error, "FORBIDDEN") ? false : Promise.reject(error)),
    );
    const [letter] = await readLetters(db, approval.letterId === undefined ? [] : [approval.letterId]);
    const content = letter && (await readContent(db, approval));
    return { approval, mayDecide, edit: letter && content && { letter, content } };
  }

  /** The frozen selection. It is kept while the approval waits. */
  async messages(id: string, { cursor = "0", limit = 100 }: Paging = {}): Promise<MessagePage & Place> {
    const approval = await this.#read(id);
    const items = await pageOfItems(this.#archive, itemsIdOf(approval), rowId(cursor), limit + 1);
    return {
      vhost: approval.vhost,
      queue: approval.queue,
      messages: items.slice(0, limit).map(({ position, message_id }) => ({
        id: approval.isInQueue ? null : String(position),
        messageId: message_id,
      })),
      cursor: items.length > limit ? String(items[limit - 1]?.position) : null,
    };
  }

  /**
   * Makes the change. An edit, and the start of a job, are committed together with the decision. A discard is then
   * run until `signal` aborts, and any instance completes one that is left.
   */
  async approve(id: string, signal?: AbortSignal): Promise<Approval> {
    const stored = await this.#read(id);
    await this.#checkSecondPerson(stored);
    authorizeChange(this.#caller, stored);
    const approved = await this.#decide(stored, async (approval, trx) => {
      const { action, jobId, letterId, pace = {} } = approval;
      const content = await readContent(trx, approval);
      if (action === "discard") approval.progress = { after: 0, actionId: null, count: 0, isDone: false };
      await decide(trx, approval, "approved", this.#caller.name, this.#caller.reason);
      if (letterId !== undefined && content) await editLetterIn(trx, letterId, content, actorOf(approval));
      if (jobId === null) return;
      const record = await readRecord(trx, jobId);
      // So it does not send a letter that is edited while it runs.
      if (!approval.isInQueue) record.startedWithVersion = await currentVersion(trx);
      await start(record, trx, pace, actorOf(approval));
      await saveRecord(trx, record);
    });
    if (approved.jobId !== null) this.#runner.changed(await readRecord(this.#archive.db, approved.jobId));
    return runDiscard(this.#archive, approved, signal);
  }

  async reject(id: string): Promise<Approval> {
    const stored = await this.#read(id);
    await this.#checkSecondPerson(stored);
    return this.#decide(stored, (approval, trx) =>
      decide(trx, approval, "rejected", this.#caller.name, this.#caller.reason),
    );
  }

  async withdraw(id: string): Promise<Approval> {
    const stored = await this.#read(id);
    authorize(this.#caller, "operator", stored);
    if (stored.requestedBy !== this.#caller.name) {
      const problem = `Only ${stored.requestedBy}, who asked for approval ${id}, can withdraw it.`;
      throw new LazaretError("FORBIDDEN", `${problem} Reject it instead.`);
    }
    return this.#decide(stored, (approval, trx) =>
      decide(trx, approval, "withdrawn", this.#caller.name, this.#caller.reason),
    );
  }

  async #read(id: string): Promise<Approval> {
    const approval = await readApproval(this.#archive.db, rowId(id));
    if (approval?.state && maySee(this.#caller, approval)) return approval;
    throw noSuchApproval(id);
  }

  async #checkSecondPerson(approval: Approval): Promise<void> {
    const { id, vhost, requestedBy, jobId, state } = approval;
    authorize(this.#caller, "operator", approval);
    if (requestedBy === this.#caller.name) {
      const problem = `You asked for approval ${id} yourself, so somebody else has to decide.`;
      throw new LazaretError("FORBIDDEN", `${problem} You can withdraw it.`);
    }
    if (jobId === null || state !== "waiting") return;
    const { plan } = (await readRecord(this.#archive.db, jobId)).journal;
    authorizePlanned(this.#caller, vhost, plan?.report.destinations ?? []);
  }

  /** Runs `change` if the approval still waits. A lapse that shows now is stored, although the decision fails. */
  async #decide({ id }: Approval, change: (approval: Approval, trx: Writing) => Promise<void>): Promise<Approval> {
    let wasWaiting = false;
    const approval = await changeApproval(this.#archive, id, async (latest, trx) => {
      wasWaiting = (await review(trx, latest)).state === "waiting";
      if (wasWaiting) await change(latest, trx);
    });
    if (!approval) throw noSuchApproval(id);
    if (wasWaiting) return approval;
    const { state, decision } = approval;
    const hasLapsed = state === "voided" || state === "expired";
    const what = hasLapsed
      ? `${state === "voided" ? "is void" : "has expired"}. ${decision?.reason} Ask again.`
      : `has been ${state} already, by ${decision?.by}.`;
    throw new LazaretError("UNSAFE", `Approval ${id} ${what}`);
  }
}

function noSuchApproval(id: number | string): LazaretError {
  return new LazaretError("NOT_FOUND", `There is no approval ${id} here.`);
}
