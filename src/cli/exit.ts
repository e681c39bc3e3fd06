import { type ErrorCode, LazaretError, messageOf } from "../errors.js";
import { PendingApproval } from "./approval.js";
import { withFlags } from "./flags.js";
import { Interrupted } from "./interrupt.js";
import { note, print, printJson } from "./output.js";
import { withoutPasswords } from "./printable.js";

export const EXIT = { done: 0, undone: 1, badInput: 2, unreachable: 3, awaitsApproval: 4 } as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** Every other code means that work was left undone. */
const EXIT_BY_CODE: Partial<Record<ErrorCode, ExitCode>> = {
  INVALID_INPUT: EXIT.badInput,
  NOT_FOUND: EXIT.badInput,
  UNREACHABLE: EXIT.unreachable,
  ACCESS_REFUSED: EXIT.unreachable,
};

/** Tells the user why a command ended, also as `{error: {code, message}}` with `json`, and gives the exit code. */
export function reportError(error: unknown, json: boolean): ExitCode {
  if (error instanceof PendingApproval) {
    if (json) printJson({ approval: error.approval });
    else print(error.message);
    return EXIT.awaitsApproval;
  }
  const { code, message } = describe(error);
  note(`lazaret: ${code === "UNEXPECTED" && error instanceof Error ? error.stack : message}`);
  if (json) printJson(errorJson(error));
  return (error instanceof LazaretError && EXIT_BY_CODE[error.code]) || EXIT.undone;
}

/** An error as `--json` gives it. */
export function errorJson(error: unknown): { error: { code: string; message: string } } {
  const { code, message } = describe(error);
  return { error: { code, message: withoutPasswords(message) } };
}

function describe(error: unknown): { code: ErrorCode | "INTERRUPTED" | "UNEXPECTED"; message: string } {
  if (error instanceof LazaretError) return { code: error.code, message: withFlags(error.message) };
  if (error instanceof Interrupted) return { code: "INTERRUPTED", message: error.message };
  if (error instanceof Error && error.name === "AbortError") {
    return { code: "INTERRUPTED", message: "Stopped before the work was done." };
  }
  return { code: "UNEXPECTED", message: messageOf(error) };
}
