import { isAtLeast } from "../topology/effective.js";
import { brokerErrorOf } from "./broker-error.js";
import type { Channel } from "./channel.js";
import type { Connection } from "./connection.js";

/** How a queue was declared. Policies are no part of it. */
export interface Declaration {
  durable: boolean;
  autoDelete: boolean;
  /** Without `x-queue-type`, it is a classic queue. */
  arguments: Record<string, string | number | boolean>;
}

/** No queue can be created with this as an argument's value. */
const INVALID_VALUE = "lazaret-is-only-asking";
const MAX_QUESTIONS = 24;
const DIFFERENCE = /^PRECONDITION_FAILED - inequivalent arg '([^']+)' /;
const CURRENT = / but current is (?:the value '(.*)' of type '\w+'|'(.*)'|none)$/s;
const TEXT_ARGUMENT = /^x-dead-letter-(exchange|routing-key)$/;

/**
 * Learns how a queue was declared by declaring it again: each refusal names one difference and its current value.
 * It never creates a queue. Each refusal is a line in the broker's log.
 * `undefined` without the configure permission, for a missing queue, and where long names cut the broker's text short.
 */
export async function readDeclaration(connection: Connection, queue: string): Promise<Declaration | undefined> {
  // The broker reports only a difference, and fills in the vhost's default type where we name none. So we ask for a
  // quorum queue, and take it for another type only when the broker says so.
  const found: Declaration = { durable: true, autoDelete: false, arguments: { "x-queue-type": "quorum" } };
  // The invalid argument must be compared after all that matter here, or not at all. 4.3 puts delayed retry last.
  const invalid = isAtLeast(connection.brokerVersion, 4, 3) ? "x-max-age" : "x-queue-leader-locator";
  for (let asked = 0; asked < MAX_QUESTIONS; asked++) {
    const { durable, autoDelete } = found;
    const args = { ...found.arguments, [invalid]: INVALID_VALUE };
    const request = (channel: Channel): Promise<void> => channel.declareQueue(queue, args, { durable, autoDelete });
    const error = await brokerErrorOf(() => connection.withChannel(request));
    const name = error && DIFFERENCE.exec(error.message)?.[1];
    if (!error || name === invalid) return found;
    const current = CURRENT.exec(error.message);
    if (name === undefined || !current) return undefined;
    const text = current[1] ?? current[2];
    if (name === "durable") found.durable = text === "true";
    else if (name === "auto_delete") found.autoDelete = text === "true";
    else if (text !== undefined) found.arguments[name] = TEXT_ARGUMENT.test(name) ? text : typed(text);
    else if (name !== "x-queue-type") return undefined;
    // A queue that has no type is classic. An old broker wants none named, and a newer one wants "classic".
    else if (found.arguments[name] === "classic") delete found.arguments[name];
    else found.arguments[name] = "classic";
  }
  return undefined;
}

function typed(text: string): string | number | boolean {
  if (/^-?\d+$/.test(text)) return Number(text);
  return text === "true" || text === "false" ? text === "true" : text;
}
