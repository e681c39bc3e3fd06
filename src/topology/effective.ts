/** A queue's arguments or a policy's definition, as the management API gives them. */
export type Settings = Readonly<Record<string, unknown>>;

export interface QueueFacts {
  /** "classic", "quorum", "stream", or a plugin's own. */
  type: string;
  arguments: Settings;
  /** The effective policy: the user's and the operator's, merged. */
  policy: Settings;
  /** Such as "4.2.5". */
  brokerVersion: string;
}

/** What the broker really applies to a queue. `undefined` means that there is no such limit or route. */
export interface EffectiveSettings {
  type: string;
  /** How many returns a message survives: with N, it is dropped or dead-lettered at return N + 1. Can be 0. */
  deliveryLimit: number | undefined;
  maxLength: number | undefined;
  maxBytes: number | undefined;
  overflow: "drop-head" | "reject-publish" | "reject-publish-dlx";
  messageTtlMs: number | undefined;
  /** The broker deletes the queue, with what it holds, once it has been unused for so long. */
  expiresMs: number | undefined;
  /** The empty string is the default exchange, which is a real route. */
  deadLetterExchange: string | undefined;
  deadLetterRoutingKey: string | undefined;
  /** Whether the broker holds a dead letter until its target has confirmed it. */
  atLeastOnce: boolean;
}

/** The policy keys behind `EffectiveSettings`. Each is also a queue argument, with "x-" before it. */
export const SETTING_KEYS = [
  "dead-letter-exchange",
  "dead-letter-routing-key",
  "dead-letter-strategy",
  "delivery-limit",
  "expires",
  "max-length",
  "max-length-bytes",
  "message-ttl",
  "overflow",
] as const;

export type SettingKey = (typeof SETTING_KEYS)[number];

/** What a quorum queue has from RabbitMQ 4.0 on, when nothing sets a limit. */
export const BROKER_DEFAULT_DELIVERY_LIMIT = 20;

/** Combines arguments and policy as the broker does, which differs by key, queue type and version. */
export function effectiveSettings(facts: QueueFacts): EffectiveSettings {
  const quorum = facts.type === "quorum";
  const argumentFirst = (key: string): unknown[] => [facts.arguments[`x-${key}`], facts.policy[key]];
  const numbers = (key: string): number[] => argumentFirst(key).filter((value) => typeof value === "number");
  const text = (key: string): string | undefined => argumentFirst(key).find((value) => typeof value === "string");

  const asked = quorum ? (facts.policy.overflow ?? text("overflow")) : text("overflow");
  const overflow = asked === "reject-publish" || (asked === "reject-publish-dlx" && !quorum) ? asked : "drop-head";
  const deadLetterExchange = text("dead-letter-exchange");
  return {
    type: facts.type,
    deliveryLimit: quorum ? deliveryLimitOf(numbers("delivery-limit"), facts.brokerVersion) : undefined,
    maxLength: lowest(numbers("max-length")),
    maxBytes: lowest(numbers("max-length-bytes")),
    overflow,
    messageTtlMs: lowest(numbers("message-ttl")),
    expiresMs: lowest(numbers("expires")),
    deadLetterExchange,
    deadLetterRoutingKey: text("dead-letter-routing-key"),
    atLeastOnce:
      quorum &&
      deadLetterExchange !== undefined &&
      overflow === "reject-publish" &&
      text("dead-letter-strategy") === "at-least-once",
  };
}

/** Whether a version such as "4.2.5" is of that release series or a later one. */
export function isAtLeast(brokerVersion: string, major: number, minor: number): boolean {
  const [itsMajor = 0, itsMinor = 0] = brokerVersion.split(".").map((part) => Number.parseInt(part, 10));
  return itsMajor > major || (itsMajor === major && itsMinor >= minor);
}

function deliveryLimitOf(limits: number[], brokerVersion: string): number | undefined {
  // 3.x takes -1 as a number like any other, so a message is over the limit at its first return.
  if (Number.parseInt(brokerVersion, 10) < 4) return lowest(limits.map((limit) => Math.max(limit, 0)));
  return limits.length === 0 ? BROKER_DEFAULT_DELIVERY_LIMIT : lowest(limits.filter((limit) => limit >= 0));
}

function lowest(values: number[]): number | undefined {
  return values.length === 0 ? undefined : Math.min(...values);
}

/**
 * Whether `basic.nack` and a consumer timeout count towards a quorum queue's delivery limit. From RabbitMQ 4.3 on, only
 * `basic.reject` and the loss of a channel do.
 */
export function countsEveryReturn(brokerVersion: string): boolean {
  return !isAtLeast(brokerVersion, 4, 3);
}
