import type { Dialect } from "./dialect.js";
import { zeroed } from "./formats/tables.js";
import { attemptsAfter } from "./formats/values.js";

/** Celery's task protocol 2. It dead-letters only by rejecting. */
export const celery: Dialect = {
  name: "celery",
  recognises: ({ headers }) => typeof headers.task === "string" && "id" in headers && "lang" in headers,
  idOf: ({ headers }) => (typeof headers.id === "string" ? headers.id : null),

  read: ({ headers }) => ({
    ending: "reject",
    failure: { attempts: attemptsAfter(headers.retries) ?? undefined },
    notes: ["Celery puts no error in the message: look up its id header in the worker's log or the result backend."],
  }),

  headers: { what: "set the retries header to 0", reset: (headers) => zeroed(headers, "retries") },
};
