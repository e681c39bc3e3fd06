import type { PolicyChange } from "../../audit/change.js";
import { HIGHEST_DELIVERY_LIMIT } from "../../topology/definition.js";
import { SETTING_KEYS, type Settings } from "../../topology/effective.js";
import { type ModelQueue, resolveQueue } from "../../topology/model/queue.js";
import type { Snapshot, SnapshotQueue } from "../../topology/model/snapshot.js";
import { doubtIn, type Policy, PolicyIndex, unsupportedPolicyKeys } from "../../topology/policy.js";
import { exactPattern } from "../../topology/policy-pattern.js";
import { refuse } from "../../topology/validation.js";

/** A change, and its queue as it will then be. */
interface Draft {
  change: PolicyChange;
  after: ModelQueue;
}

/** Drafts policies that take over one queue each. Methods throw INVALID_INPUT where that cannot be done safely. */
export class PolicyDrafts {
  readonly #version: string;
  readonly #users: PolicyIndex;
  readonly #operators: PolicyIndex;
  readonly #byName: Map<string, Policy>;

  constructor({ brokerVersion, policies, operatorPolicies }: Snapshot) {
    this.#version = brokerVersion;
    this.#users = new PolicyIndex(policies, brokerVersion);
    this.#operators = new PolicyIndex(operatorPolicies, brokerVersion);
    this.#byName = new Map(policies.map((policy) => [policy.name, policy]));
  }

  /** What the present policies would make of a queue that does not exist yet. */
  resolve(queue: SnapshotQueue): ModelQueue {
    return resolveQueue(queue, this.#users, this.#operators, this.#version);
  }

  /** Only one policy applies to a queue, so ours repeats the present one's keys, except `dropped`, and adds `added`. */
  takeOver(queue: ModelQueue, added: Settings, dropped: readonly string[] = []): Draft {
    const { winner, tied, unreadable, skipped } = queue.policies;
    const rivals = [...(winner ? [winner] : []), ...tied, ...unreadable];
    const kept = rivals.flatMap(({ definition }) => Object.keys(definition)).filter((key) => !dropped.includes(key));
    const doubt = doubtIn(queue.policies, kept);
    if (doubt) refuse(`Cannot tell which keys to carry over for "${queue.name}": ${doubt.why}. Settle that first.`);

    const name = `lazaret-protect-${queue.name}`;
    const pattern = exactPattern(queue.name);
    const replaces = this.#byName.get(name) ?? null;
    if (replaces && replaces.pattern !== pattern) refuse(`Policy "${name}" exists with another pattern. Rename it.`);

    const unsupported = unsupportedPolicyKeys(queue.type, this.#version);
    // An upgrade to 4.0 leaves mirroring keys in old policies, and refuses them in new ones.
    const retired = (key: string): boolean => key.startsWith("ha-") && Number.parseInt(this.#version, 10) >= 4;
    const carried = Object.entries(winner?.definition ?? {}).filter(
      ([key]) => !dropped.includes(key) && !unsupported.includes(key) && !retired(key),
    );
    const others = [...rivals, ...skipped.map(({ policy }) => policy)].filter((policy) => policy.name !== name);
    const priority = Math.max(replaces?.priority ?? 1, ...others.map((policy) => policy.priority + 1));
    const definition = { ...Object.fromEntries(carried), ...added };
    const policy: Policy = { name, pattern, "apply-to": "queues", priority, definition };

    const after = resolveQueue(queue, new PolicyIndex([policy], this.#version), this.#operators, this.#version);
    const displaces = winner && winner.name !== name ? winner.name : null;
    return {
      change: { kind: "policy", queue: queue.name, policy, displaces, replaces, expected: after.policy },
      after,
    };
  }

  /**
   * Exempts a new DLQ from a policy that would limit it or pass its messages on. Undefined if there is no such policy.
   */
  exempt(dlq: ModelQueue): Draft | undefined {
    const { winner, tied, unreadable } = dlq.policies;
    const caught = [winner, ...tied, ...unreadable].some(
      (policy) => policy && SETTING_KEYS.some((key) => key in policy.definition),
    );
    return caught ? this.takeOver(dlq, { "delivery-limit": HIGHEST_DELIVERY_LIMIT }, SETTING_KEYS) : undefined;
  }

  /** Undefined if an argument or an operator policy keeps the limit as it is. It does not use -1, which 3.x refuses. */
  raiseDeliveryLimit(dlq: ModelQueue): Draft | undefined {
    const draft = this.takeOver(dlq, { "delivery-limit": HIGHEST_DELIVERY_LIMIT });
    return draft.after.settings.deliveryLimit === dlq.settings.deliveryLimit ? undefined : draft;
  }
}

/**
 * The policy keys for at-least-once dead-lettering, or none. That mode needs the overflow `reject-publish`. So unless
 * `asked`, it is chosen only for a queue that has that overflow already, or has neither a limit nor an overflow set.
 */
export function strategyFor(queue: ModelQueue, asked: boolean): Settings {
  const { type, settings, arguments: args, policy } = queue;
  if (type !== "quorum" || args["x-dead-letter-strategy"] === "at-most-once") return {};
  const overflowChosen = isBounded(queue) || "x-overflow" in args || "overflow" in policy;
  const harmless = settings.overflow === "reject-publish" || !overflowChosen;
  const wanted = asked || (harmless && policy["dead-letter-strategy"] !== "at-most-once");
  return wanted ? { "dead-letter-strategy": "at-least-once", overflow: "reject-publish" } : {};
}

/** What changes for the queue beyond gaining a DLQ, and what does not change that one might expect to. */
export function consequencesOf(before: ModelQueue, after: ModelQueue): string[] {
  const { type, settings, arguments: args, operatorPolicies } = after;
  const notes: string[] = [];
  if (type === "quorum" && !settings.atLeastOnce) {
    const operator = operatorPolicies.winner;
    const why =
      args["x-dead-letter-strategy"] === "at-most-once"
        ? "its argument x-dead-letter-strategy overrides any policy"
        : operator?.definition.overflow === "drop-head"
          ? `operator policy "${operator.name}" sets its overflow`
          : 'the option "atLeastOnce" changes that, and makes the queue refuse publishes when full instead of dropping its oldest';
    notes.push(`It dead-letters at most once, so a broker crash can lose a dead letter: ${why}.`);
  }
  if (settings.overflow !== before.settings.overflow) {
    const when = isBounded(after) ? "When full, it will" : "If it is ever given a length limit, it will";
    notes.push(`${when} refuse publishes and not drop its oldest, as at-least-once dead-lettering requires.`);
  }
  if (settings.messageTtlMs !== undefined || (isBounded(after) && settings.overflow !== "reject-publish")) {
    notes.push("Messages that expire or overflow go to the DLQ too, which has no limit. Watch its depth.");
  }
  for (const { policy, keys } of before.policies.skipped) {
    const reason = `a ${type} queue does not support ${keys.join(", ")}`;
    notes.push(`Policy "${policy.name}" matches but never applied, since ${reason}. It is not carried over.`);
  }
  return notes;
}

function isBounded({ settings }: ModelQueue): boolean {
  return settings.maxLength !== undefined || settings.maxBytes !== undefined;
}
