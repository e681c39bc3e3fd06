import { LazaretError } from "../errors.js";
import { authorize, type Caller } from "./caller.js";
import { covers, type Subject } from "./scope.js";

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
export function needsReason({ requireReason = [] }: Pick<Caller, "requireReason">, subject: Subject): boolean {
  const isQueue = typeof subject.queue === "string";
  return requireReason.some((scope) => covers(isQueue ? scope : { vhosts: scope.vhosts }, subject));
}

/**
 * Call it before a change: it takes an operator, and a reason where the config wants one. What only stops something,
 * such as a pause, calls `authorize`, since nobody should have to explain before they can stop harm.
 */
export function authorizeChange(caller: Caller, subject: Subject): void {
  authorize(caller, "operator", subject);
  if (caller.reason !== undefined || !needsReason(caller, subject)) return;
  const what = typeof subject.queue === "string" ? `"${subject.queue}"` : `vhost "${subject.vhost}"`;
  const advice = 'Nothing was changed. Give one with the option "reason".';
  throw new LazaretError("INVALID_INPUT", `A change to ${what} needs a reason for the action log. ${advice}`);
}
