import { readCount } from "../headers.js";
import type { Dialect } from "./dialect.js";
import { dotNetError } from "./formats/exceptions.js";
import { nameOrNull, proseOrNull } from "./formats/values.js";

const HEADERS = ["rbs2-error-details", "rbs2-source-queue", "rbs2-delivery-count", "rbs2-defer-count"];
/** An entry starts with a time in the machine's culture: only its clock, and the colon after it, are certain. */
const ENTRY = /(?:^\d{1,9} unhandled exceptions: |\n\r?\n)[^\n]{0,30}?\d[:.]\d\d[^\n]{0,30}?: /g;

/** Rebus's error queue. A `rbs2-delivery-count` past the maximum fails a message without running its handler. */
export const rebus: Dialect = {
  name: "rebus",
  errorQueue: /^error$/,
  recognises: ({ headers }) => "rbs2-msg-id" in headers || "rbs2-error-details" in headers,
  part: { names: /^rbs2-source-queue$/, implied: { "rbs2-error-details": "" } },

  read({ headers, exchange }) {
    const details = proseOrNull(headers["rbs2-error-details"]);
    if (details === null) return { ending: "reject", failure: {} };
    let start = 0;
    for (const entry of details.matchAll(ENTRY)) start = entry.index + entry[0].length;
    const errorStack = details.slice(start) || null;
    return {
      ending: "republish",
      isLatest: exchange === "RebusDirect",
      failure: {
        ...dotNetError(errorStack),
        errorStack,
        failedQueue: nameOrNull(headers["rbs2-source-queue"]),
        attempts: readCount(/^(\d{1,9}) unhandled/.exec(details)?.[1]) || null,
      },
      notes: errorStack ? ["The error's type and message are derived from the last entry of rbs2-error-details."] : [],
    };
  },

  headers: {
    what: "remove the delivery and defer counts, rbs2-error-details and rbs2-source-queue",
    reset: (headers) => headers.without((name) => HEADERS.includes(name)),
  },
};
