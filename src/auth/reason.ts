import { LazaretError } from "../errors.js";
import type { Subject } from "./scope.js";

export const MAX_REASON_CHARS = 1000;

/** The refusal of a change for want of a reason. */
export class ReasonRequired extends LazaretError {
  constructor({ vhost, queue }: Subject) {
    const what = typeof queue === "string" ? `"${queue}"` : `vhost "${vhost}"`;
    const advice = 'Nothing was changed. Give one with the option "reason".';
    super("INVALID_INPUT", `A change to ${what} needs a reason for the action log. ${advice}`);
  }
}

/** A reason as the action log keeps it. One that is blank counts as none. */
export function parseReason(given: unknown): string | undefined {
  if (given === undefined) return undefined;
  if (typeof given === "string" && given.length <= MAX_REASON_CHARS) return given.trim() || undefined;
  throw new LazaretError(
    "INVALID_INPUT",
    `The option "reason" takes a text of at most ${MAX_REASON_CHARS} characters.`,
  );
}
