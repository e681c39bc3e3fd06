import { checkChoice, checkShortString, isRecord, quote, refuse } from "./validation.js";

/** Arguments that are passed to the broker as they are, when a queue or an exchange is declared. */
export type DeclareArguments = Readonly<Record<string, string | number | boolean>>;

const BUILT_IN_TYPES = ["topic", "direct", "fanout", "headers"] as const;

/** One of the broker's own types, or a plugin's, such as "x-consistent-hash". */
export type ExchangeType = (typeof BUILT_IN_TYPES)[number] | `x-${string}`;

export function isPluginType(type: unknown): type is `x-${string}` {
  return typeof type === "string" && /^x-[\w.-]{1,253}$/.test(type);
}

export function checkExchangeType(value: unknown, option: string): ExchangeType {
  return isPluginType(value) ? value : checkChoice(value, BUILT_IN_TYPES, `${option}, unless a plugin's ("x-..."),`);
}

/** A frozen copy of `value`, or INVALID_INPUT starting with `where`. */
export function checkDeclareArguments(value: unknown, where: string): DeclareArguments {
  if (!isRecord(value)) refuse(`${where} must be an object of argument names and values, not ${quote(value)}.`);
  const entries = Object.entries(value).map(([name, given]) => {
    checkShortString(name, `${where}: an argument's name`);
    if (typeof given === "string" || typeof given === "boolean" || Number.isFinite(given)) return [name, given];
    return refuse(`${where}.${name} must be a string, a number, true or false, not ${quote(given)}.`);
  });
  return Object.freeze(Object.fromEntries(entries));
}

const OWN_ROUTE = "dead letters would miss the DLQ, and could be lost. Name the DLQ in deadLetter.queue";
const HOLDS_RETURNS =
  "the broker would hold back a message that a consumer gives back, and later ones would overtake it. Use retry.delays";

/** The queue arguments that `arguments` may not set, each with the reason and what to do instead. */
const REFUSED = new Map([
  ["x-dead-letter-exchange", OWN_ROUTE],
  ["x-dead-letter-routing-key", OWN_ROUTE],
  [
    "x-dead-letter-strategy",
    "at most once, the broker can lose a dead letter. The options type and overflow decide it",
  ],
  ["x-expires", "the broker would delete the unused queue with its messages, and dead-letter none of them. Remove it"],
  ["x-message-deduplication", "the queue could drop the copy of a retried message as a duplicate. Remove it"],
  ["x-delayed-retry-type", HOLDS_RETURNS],
  ["x-delayed-retry-min", HOLDS_RETURNS],
  ["x-delayed-retry-max", HOLDS_RETURNS],
  ...Object.entries({
    "x-queue-type": "type",
    "x-message-ttl": "ttl",
    "x-max-length": "maxLength",
    "x-max-length-bytes": "maxBytes",
    "x-overflow": "overflow",
    "x-delivery-limit": "deliveryLimit",
    "x-single-active-consumer": "singleActiveConsumer",
    "x-max-priority": "maxPriority",
  }).map(([name, option]): [string, string] => [
    name,
    `it would not be checked against the rest of the definition. Use the option ${option}`,
  ]),
]);

/** Whether a definition's `arguments` is the place to set this queue argument. */
export function isFurtherArgument(name: string): boolean {
  return name.startsWith("x-") && !REFUSED.has(name);
}

/** `checkDeclareArguments` for a work queue. Refuses what would undo a guarantee, and what an option sets. */
export function checkQueueArguments(value: unknown, where: string): DeclareArguments {
  const checked = checkDeclareArguments(value, where);
  for (const name of Object.keys(checked)) {
    const reason = REFUSED.get(name);
    if (reason) refuse(`${where} cannot set ${name}: ${reason}.`);
  }
  return checked;
}
