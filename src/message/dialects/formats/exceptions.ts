import type { Failure } from "../../failure.js";

type ErrorParts = Pick<Failure, "errorType" | "errorMessage">;

const UNKNOWN: ErrorParts = { errorType: null, errorMessage: null };

/** The type and message of `Some.Type: message`, or of a bare `Some.Type`. Other text is all message. */
function splitHeading(heading: string): ErrorParts {
  // .NET puts an error code between the two for some types: "SqlException (0x80131904): ...".
  const found = /^([\p{L}_][\p{L}\p{N}_.$+`<>]{0,500})(?:\[[^\n]{0,1000}?\])?(?: \(\w{1,12}\))?(?:: |:?$)/u.exec(
    heading,
  );
  if (!found) return { errorType: null, errorMessage: heading || null };
  return { errorType: found[1] ?? null, errorMessage: heading.slice(found[0].length) || null };
}

/** The outer exception in the output of .NET's `Exception.ToString()`. */
export function dotNetError(text: string | null): ErrorParts {
  if (text === null) return UNKNOWN;
  // Frames are indented by three spaces in every language that .NET translates "at" into.
  const end = text.search(/\n {3}\S| ---> /);
  return splitHeading((end < 0 ? text : text.slice(0, end)).trim());
}

/** The type of the direct cause in a Java stack trace, or of the exception itself if it has no cause. */
export function javaCauseType(stack: string | null): string | null {
  if (stack === null) return null;
  const marker = "\nCaused by: ";
  const at = stack.indexOf(marker);
  const start = at < 0 ? 0 : at + marker.length;
  const type = splitHeading(stack.slice(start, start + 600).split(/\r?\n/)[0] ?? "").errorType;
  // A trace that was cut before its cause shows only the framework's wrapper.
  return at < 0 && /^org\.springframework\.(amqp|messaging)\./.test(type ?? "") ? null : type;
}

/** The last exception of a Python traceback: what follows its last indented frame. */
export function pythonError(traceback: string | null): ErrorParts {
  if (traceback === null) return UNKNOWN;
  const frames = traceback.slice(traceback.lastIndexOf('\n  File "') + 1);
  const start = frames.search(/^\S/m);
  return start < 0 ? UNKNOWN : splitHeading(frames.slice(start).trimEnd());
}
