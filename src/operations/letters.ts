import type { Archive } from "../archive/database.js";
import type { Edit } from "../archive/edit.js";
import type { LetterDetail } from "../archive/read.js";
import { authorizeChange, type Caller, maySee, visibleTo } from "../auth/caller.js";
import { LazaretError } from "../errors.js";
import { Examined } from "../message/examined.js";
import type { Failure } from "../message/failure.js";
import type { MessageFormats } from "../message/formats.js";
import type { WireMessage } from "../message/message.js";
import { ApprovalPolicy, type ApprovalRule, AwaitsApproval } from "./approvals/rules.js";
import { authorizeNewOrigin } from "./replay/rights.js";

/** Reads and edits single letters of the archive, for one caller. */
export class Letters {
  readonly #archive: Archive;
  readonly #caller: Caller;
  readonly #formats: MessageFormats;
  readonly #approvals: readonly ApprovalRule[] | undefined;

  constructor(archive: Archive, caller: Caller, formats: MessageFormats, approvals?: readonly ApprovalRule[]) {
    this.#approvals = approvals;
    this.#archive = archive;
    this.#caller = caller;
    this.#formats = formats;
  }

  /** One letter, unmasked. */
  async get(id: string): Promise<LetterDetail> {
    const letter = await (await import("../archive/read.js")).getLetter(this.#archive, id, visibleTo(this.#caller));
    if (letter && maySee(this.#caller, letter)) return letter;
    throw new LazaretError("NOT_FOUND", `The archive has no message ${id}. Retention may have removed it.`);
  }

  /** Changes what a replay of a letter sends. Throws `AwaitsApproval` where that needs a second person. */
  async edit(id: string, change: (letter: LetterDetail) => Edit | Promise<Edit>): Promise<LetterDetail> {
    const letter = await this.get(id);
    authorizeChange(this.#caller, letter);
    const edit = await change(letter);
    this.#checkOrigin(letter, edit);
    const policy = new ApprovalPolicy(this.#approvals, "edit", letter);
    if (policy.needsApproval(1)) {
      const { requestEdit } = await import("./approvals/request.js");
      const asking = { vhost: letter.vhost, queue: letter.queue, caller: this.#caller, policy };
      throw new AwaitsApproval(await requestEdit(this.#archive, asking, letter.id, edit));
    }
    await (await import("../archive/edit.js")).editLetter(this.#archive, id, edit, this.#caller);
    return this.get(id);
  }

  #checkOrigin({ vhost, queue, message, original }: LetterDetail, edit: Edit): void {
    const failureOf = (version: WireMessage): Failure => new Examined(version, queue, this.#formats).decoded.failure;
    const edited = { ...message, body: edit.body ?? message.body, properties: edit.properties ?? message.properties };
    authorizeNewOrigin(this.#caller, vhost, [message, original ?? message].map(failureOf), failureOf(edited));
  }
}
