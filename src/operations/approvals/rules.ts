import type { ApprovalAction } from "../../archive/approval-names.js";
import type { Approval } from "../../archive/approvals.js";
import type { Place } from "../../archive/letter.js";
import { covers, type Scope } from "../../auth/scope.js";
import { LazaretError } from "../../errors.js";

/** Which changes wait for a second person. */
export interface ApprovalRule extends Scope {
  actions: readonly ApprovalAction[];
  /** A change of this many messages, or fewer, does not wait. */
  above: number;
  /** How long a request waits, in milliseconds. */
  expiresAfter: number;
}

/** What the rules ask of one kind of change in one queue. */
export class ApprovalPolicy {
  readonly #rules: readonly ApprovalRule[];

  constructor(rules: readonly ApprovalRule[] | undefined, action: ApprovalAction, place: Place) {
    this.#rules = rules?.filter((rule) => rule.actions.includes(action) && covers(rule, place)) ?? [];
  }

  /** The most messages that need no approval, or null where no number does. */
  get above(): number | null {
    return this.#rules.length === 0 ? null : Math.min(...this.#rules.map(({ above }) => above));
  }

  /** Without `count`, whether a change of any size could need one. */
  needsApproval(count = Number.POSITIVE_INFINITY): boolean {
    return this.#rules.some(({ above }) => count > above);
  }

  /** The shortest time among the rules that ask for the approval. */
  expiresAfter(count: number): number {
    return Math.min(...this.#rules.filter(({ above }) => count > above).map(({ expiresAfter }) => expiresAfter));
  }

  /** For a way of making the change that stores no plan, and so has nothing that could be approved. */
  refuseWithoutPlan({ queue }: Place): void {
    if (!this.needsApproval()) return;
    throw new LazaretError("FORBIDDEN", `This change to "${queue}" can need an approval. Ask for it in the console.`);
  }
}

/** The change was not made, and waits for a second person. It is thrown, so that no caller can take it for done. */
export class AwaitsApproval extends LazaretError {
  override name = "AwaitsApproval";
  readonly approval: Approval;

  constructor(approval: Approval) {
    const { id, action, queue } = approval;
    super("FORBIDDEN", `The ${action} in "${queue}" waits for a second person, as approval ${id}.`);
    this.approval = approval;
  }
}
