import { createHash } from "node:crypto";
import type { Failure } from "./failure.js";

/** What the messages of one problem have in common. What is unknown is `null`. */
export interface Group {
  /** Eight hex digits, the same in every run and every queue. */
  id: string;
  failedQueue: string | null;
  errorType: string | null;
  /** The error's message, with `#` for each id and number. */
  pattern: string | null;
  /** Given only where no error is recorded. */
  reason: string | null;
}

/** Replaces a value that the reader may not see. Grouping treats it as an id, so masking an id keeps the group. */
export const MASKED = "[masked]";

const MAX_FOLDED = 1000;
const MAX_PATTERN = 200;
/** A word, or several joined as in a UUID, an address, a time or a decimal. */
const TOKEN = /[\p{L}\p{N}]+(?:[-_.:@+,][\p{L}\p{N}]+)*/gu;
const ID = /\p{N}|@|^[a-f-]{8,}$|^[a-z]{2,5}_(?=.*[a-z])(?=(?:.*[A-Z]){3})[A-Za-z]{10,}$/u;

/** A token from its first digit on. A token with a digit folds to `#` whatever follows that digit. */
const FROM_DIGIT = /\d[\dA-Za-z]*(?:[-_.:@+,][\dA-Za-z]+)*/g;
const MAX_REMEMBERED = 1000;
const remembered = new Map<string, Readonly<Group>>();

/** Failures that differ only in their numbers and ids are folded and hashed once. */
export function groupOf(failure: Failure): Group {
  const { failedQueue, errorType, errorMessage, reason } = failure;
  const withoutNumbers = errorMessage?.slice(0, MAX_FOLDED).replace(FROM_DIGIT, "0");
  const key = keyPart(failedQueue) + keyPart(errorType) + keyPart(reason) + keyPart(withoutNumbers);
  if (key.length > 2 * MAX_FOLDED) return computeGroup(failure);
  const known = remembered.get(key);
  if (known) return { ...known };
  const group = computeGroup(failure);
  // A digit that comes late in a very long token is not folded, so the key does not determine that pattern.
  if (/\d/.test(group.pattern ?? "")) return group;
  if (remembered.size >= MAX_REMEMBERED) remembered.clear();
  // The clones do not keep alive the whole header that their texts were cut from.
  remembered.set(...structuredClone<[string, Group]>([key, group]));
  return group;
}

function keyPart(text: string | null | undefined): string {
  return typeof text === "string" ? `${text.length}:${text}` : "-";
}

/** What `groupOf` gives, without its memory. */
export function computeGroup({ failedQueue, errorType, errorMessage, reason }: Failure): Group {
  // A parser's complaint quotes the body, so it differs for every message of the same problem.
  const pattern =
    errorMessage === null ? null : reason === "undecodable" ? "The body cannot be decoded" : fold(errorMessage);
  const key = {
    failedQueue: failedQueue?.slice(0, 255) ?? null,
    errorType: errorType?.slice(0, MAX_PATTERN) ?? null,
    pattern,
    reason: errorType === null && pattern === null ? (reason?.slice(0, MAX_PATTERN) ?? null) : null,
  };
  return { id: createHash("sha256").update(JSON.stringify(key)).digest("hex").slice(0, 8), ...key };
}

/** `text` with what differs between two cases of one error replaced by `#`. */
export function fold(text: string): string {
  return text
    .slice(0, MAX_FOLDED)
    .replaceAll(MASKED, "#")
    .replace(TOKEN, (token) => (ID.test(token.slice(0, 100)) ? "#" : token))
    .replace(/(?<![\p{L}#])[-+#]#/gu, "#")
    .replace(/\s+/g, " ")
    .replace(/#(?:,? #)+/g, "#")
    .trim()
    .slice(0, MAX_PATTERN)
    .toWellFormed();
}

/** Two different groups can have the same id. */
export function isSameGroup(a: Group, b: Group): boolean {
  return (
    a.failedQueue === b.failedQueue && a.errorType === b.errorType && a.pattern === b.pattern && a.reason === b.reason
  );
}
