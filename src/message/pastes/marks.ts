import { decodeMessage } from "../decoded.js";
import type { MessageFormats } from "../formats.js";
import type { PastedMessage } from "./message.js";

/** The names of the headers, and of the fields in them, that only a message that has failed carries. */
export const MARK = [
  /x-death(?![\w-])|x-(?:first|last)-death-(?:queue|reason|exchange)|routing-keys/,
  /lazaret-(?:error-(?:type|message|stack)|reason|attempt|failed-at|parked-in)/,
  /(?:x-)?exception-(?:type|message|stacktrace|stack)|x-original-(?:exchange|routingKey)/,
  /MT-Fault-\w{1,40}|MT-Reason|NServiceBus\.(?:ExceptionInfo\.\w{1,40}|FailedQ|TimeOfFailure)/,
  /rbs2-(?:error-details|source-queue)|(?:reason|topic|handler|subscriber)_poisoned|retry_info|num_attempts/,
  /x-last-error|x-first-failure-timestamp|immediateNack|ErrorDetailsStamp|SentToFailureTransportStamp/,
]
  .map(({ source }) => source)
  .join("|");

/** A header that is printed as empty is no mark. */
const MARKS = new RegExp(String.raw`(?:${MARK})(?![\w-])(?!["']? ?(?::|=>?) ?(?:\[\]|null|nil|None|undefined))`, "gi");

/** What follows a name that has a value, unlike one that a sentence mentions. */
const BEFORE_VALUE = /^(?:["'\\\]>]| ?[:=({[])/;

/** Whether anything about a failure was read from the message. */
export function isExplained({ view }: PastedMessage, formats: MessageFormats): boolean {
  const { deaths, failure } = decodeMessage(view, formats);
  return deaths.length > 0 || Object.values(failure).some((value) => value !== null);
}

/** The marks of a failure in `text` that `messages`, which were read from it, do not account for. */
export function unreadMarks(text: string, messages: readonly PastedMessage[], formats: MessageFormats): string[] {
  const read = new Map<string, number>();
  let isAllExplained = messages.length > 0;
  for (const message of messages) {
    const { headers, body } = message.view;
    const explained = isExplained(message, formats);
    isAllExplained &&= explained;
    const known = explained || decodeMessage(message.view, formats).dialect !== null ? namesAndTexts(headers) : [];
    // A body may quote anything.
    for (const [mark] of [...known, body ?? ""].join("\n").matchAll(MARKS)) {
      read.set(mark.toLowerCase(), (read.get(mark.toLowerCase()) ?? 0) + 1);
    }
  }

  const unread = new Set<string>();
  for (const { 0: mark, index } of text.matchAll(MARKS)) {
    const end = index + mark.length;
    if (isAllExplained && !BEFORE_VALUE.test(text.slice(end, end + 2))) continue;
    const name = mark.toLowerCase();
    const left = read.get(name);
    if (left) read.set(name, left - 1);
    // A log may name a header once more before it prints it, but each routing-keys is another death.
    else if (left === undefined || !isAllExplained || name === "routing-keys") unread.add(mark);
  }
  return [...unread];
}

function namesAndTexts(value: unknown): string[] {
  if (typeof value === "string" || Buffer.isBuffer(value)) return [value.toString()];
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([name, inner]) => [name, ...namesAndTexts(inner)]);
}
