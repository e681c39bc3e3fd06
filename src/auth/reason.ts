import { LazaretError } from "../errors.js";
import { covers, type Scope, type Subject } from "./scope.js";

export const MAX_REASON_CHARS = 1000;

/** A reason as the action log keeps it. One that is blank counts as none. */
export function parseReason(given: unknown): string | undefined {
  if (given === undefined) return undefined;
  if (typeof given === "string" && given.length <= MAX_REASON_CHARS) return given.trim() || undefined;
  throw new LazaretError(
    "INVALID_INPUT",
    `The option "reason" takes a text of at most ${MAX_REASON_CHARS} characters.`,
  );
}

/** Whether the config wants a reason for a change to the subject. A change to a whole vhost can reach any queue of it. */
export function needsReason(requireReason: readonly Scope[], subject: Subject): boolean {
  const isQueue = typeof subject.queue === "string";
  return requireReason.some((scope) => covers(isQueue ? scope : { vhosts: scope.vhosts }, subject));
}
