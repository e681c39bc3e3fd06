import { isAtLeast, type Settings } from "./effective.js";
import { asBytes, compilePattern, requiredTexts } from "./policy-pattern.js";

/** A policy or an operator policy, as the management API lists them. */
export interface Policy {
  name: string;
  pattern: string;
  "apply-to": string;
  priority: number;
  definition: Settings;
}

/** Which of the user policies, or of the operator policies, match one queue or exchange, and which of them applies. */
export interface PolicyChoice {
  /** The one policy that applies. */
  winner: Policy | undefined;
  /** They match, and lose to the winner. */
  displaced: Policy[];
  /** They match, and the broker skips each whole because the queue's type does not support `keys`. */
  skipped: { policy: Policy; keys: string[] }[];
  /** Of the winner's priority. The broker's choice among them varies. */
  tied: Policy[];
  /** They would win or tie if they match, and their patterns cannot be read here. */
  unreadable: Policy[];
}

interface Entry {
  policy: Policy;
  position: number;
  pattern: ReturnType<typeof compilePattern>;
}

interface TextNode {
  entries: Entry[];
  next: Map<string, TextNode>;
}

const APPLY_TO: Record<string, string> = { classic: "classic_queues", quorum: "quorum_queues", stream: "streams" };

/** A vhost's user or operator policies, indexed by text that a matching name must contain, to try few patterns. */
export class PolicyIndex {
  readonly #root: TextNode = { entries: [], next: new Map() };
  readonly #brokerVersion: string;

  constructor(policies: readonly Policy[], brokerVersion: string) {
    this.#brokerVersion = brokerVersion;
    for (const [position, policy] of policies.entries()) {
      const source = asBytes(policy.pattern);
      const entry = { policy, position, pattern: compilePattern(source) };
      for (const text of requiredTexts(source)) this.#nodeFor(text).entries.push(entry);
    }
  }

  /**
   * `type` is a queue type, or "exchange". `reported` is the policy that the broker says applies (null: none), and
   * settles a tie or an unreadable pattern.
   */
  choose(name: string, type: string, reported?: string | null): PolicyChoice {
    const bytes = asBytes(name);
    const scopes = type === "exchange" ? ["all", "exchanges"] : ["all", "queues", APPLY_TO[type]];
    const unsupported = unsupportedPolicyKeys(type, this.#brokerVersion);
    const choice: PolicyChoice = { winner: undefined, displaced: [], skipped: [], tied: [], unreadable: [] };
    for (const { policy, pattern } of this.#candidates(bytes)) {
      if (!scopes.includes(policy["apply-to"]) || pattern?.test(bytes) === false) continue;
      const keys = unsupported.filter((key) => key in policy.definition);
      const contends = choice.winner === undefined || choice.winner.priority === policy.priority;
      if (keys.length > 0) {
        if (pattern) choice.skipped.push({ policy, keys });
      } else if (!pattern && reported !== policy.name) {
        if (contends && reported === undefined) choice.unreadable.push(policy);
      } else if (!choice.winner) choice.winner = policy;
      else if (!contends) choice.displaced.push(policy);
      else if (reported === policy.name) {
        choice.displaced.push(choice.winner, ...choice.tied.splice(0));
        choice.winner = policy;
      } else (reported === choice.winner.name ? choice.displaced : choice.tied).push(policy);
    }
    return choice;
  }

  /** Highest priority first. */
  #candidates(name: string): Entry[] {
    const found = new Set(this.#root.entries);
    for (let start = 0; start < name.length; start++) {
      let node = this.#root.next.get(name.charAt(start));
      for (let i = start + 1; node; node = node.next.get(name.charAt(i++))) {
        for (const entry of node.entries) found.add(entry);
      }
    }
    return [...found].sort((a, b) => b.policy.priority - a.policy.priority || a.position - b.position);
  }

  #nodeFor(text: string): TextNode {
    let node = this.#root;
    for (const character of text) {
      const next = node.next.get(character) ?? { entries: [], next: new Map() };
      node.next.set(character, next);
      node = next;
    }
    return node;
  }
}

/** These set a least value, so the higher is the stricter. */
const MINIMUMS = ["target-group-size", "delayed-retry-min"];

/** The effective policy of a queue: where the user's and the operator's both set a number, the stricter wins. */
export function mergePolicies(user: Policy | undefined, operator: Policy | undefined): Settings {
  const merged: Record<string, unknown> = { ...user?.definition };
  for (const [key, operators] of Object.entries(operator?.definition ?? {})) {
    const users = merged[key];
    if (typeof users !== "number" || typeof operators !== "number") merged[key] = operators;
    // A negative number stands for "no limit".
    else if (MINIMUMS.includes(key) || users < 0 || operators < 0) merged[key] = Math.max(users, operators);
    else merged[key] = Math.min(users, operators);
  }
  return merged;
}

/** Those of `keys` whose value depends on which policy wins, and why that is not known. Undefined if there are none. */
export function doubtIn(choice: PolicyChoice, keys: readonly string[]): { keys: string[]; why: string } | undefined {
  const { winner, tied, unreadable } = choice;
  const differs = (rival: Policy, key: string): boolean => rival.definition[key] !== winner?.definition[key];
  const rivals = [...unreadable, ...tied];
  const open = keys.filter((key) => rivals.some((rival) => differs(rival, key)));
  const rival = rivals.find((policy) => open.some((key) => differs(policy, key)));
  if (!rival) return undefined;
  const why = unreadable.includes(rival)
    ? `the pattern of policy "${rival.name}", ${rival.pattern}, uses PCRE syntax that Lazaret cannot read`
    : `policies "${winner?.name}" and "${rival.name}" have the same priority, and the broker may pick either`;
  return { keys: open, why };
}

// From `capabilities()` of each queue type in RabbitMQ's source, 3.10.8 to 4.3.5.

const MIRRORING = ["ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure"];
const CLASSIC_ONLY = [...MIRRORING, "max-priority", "queue-mode", "queue-master-locator"];
const QUORUM_ONLY = ["delivery-limit", "dead-letter-strategy"];
const STREAM_ONLY = ["max-age", "stream-max-segment-size-bytes", "initial-cluster-size"];
const IN_MEMORY = ["max-in-memory-length", "max-in-memory-bytes"];
const NOT_FOR_STREAMS = [
  "dead-letter-exchange",
  "dead-letter-routing-key",
  "max-length",
  "message-ttl",
  "expires",
  "overflow",
];

/** The keys that make a broker of this version skip a whole policy for a queue of this type. */
export function unsupportedPolicyKeys(type: string, brokerVersion: string): string[] {
  // These lists grew in a patch release of 3.12, which this takes for the whole line.
  const since312 = isAtLeast(brokerVersion, 3, 12);
  const groupSize = since312 ? ["target-group-size"] : [];
  switch (type) {
    case "classic":
      return [
        ...QUORUM_ONLY,
        ...STREAM_ONLY,
        ...groupSize,
        ...(since312 ? IN_MEMORY : []),
        ...(isAtLeast(brokerVersion, 4, 0) ? [] : ["queue-leader-locator"]),
      ];
    case "quorum":
      return [...CLASSIC_ONLY, ...STREAM_ONLY];
    case "stream":
      return [...CLASSIC_ONLY, ...QUORUM_ONLY, ...IN_MEMORY, ...NOT_FOR_STREAMS, ...groupSize];
    default:
      return [];
  }
}
