import type { Dialect } from "./dialect.js";
import { pythonError } from "./formats/exceptions.js";
import { Json, opensWith } from "./formats/json.js";
import { nameOrNull } from "./formats/values.js";

/** Dramatiq, which keeps its counter and traceback in the JSON body. */
export const dramatiq: Dialect = {
  name: "dramatiq",
  errorQueue: /.\.XQ$/,
  recognises: ({ body }) => opensWith(body, "queue_name") && body?.subarray(0, 512).includes('"actor_name"') === true,
  idOf: ({ body }) => Json.read(body ?? "").get("message_id")?.text ?? null,

  read({ body }) {
    const message = Json.read(body ?? "");
    const errorStack = message.get("options")?.get("traceback")?.text ?? null;
    return {
      ending: "reject",
      failure: {
        ...pythonError(errorStack),
        errorStack,
        failedQueue: nameOrNull(message.get("queue_name")?.text) ?? undefined,
      },
      notes: [
        ...(errorStack === null ? [] : ["The error is derived from the previous attempt's traceback."]),
        "Dramatiq's .XQ queues delete a message after 7 days by default.",
      ],
    };
  },

  body: {
    what: "remove retries, traceback and requeue_timestamp from the options in the body",
    otherwise: "A message that has used its retries gets one attempt.",
    edit: (body) =>
      Json.read(body).get("options")?.documentWithout(["retries", "traceback", "requeue_timestamp"]) ?? null,
  },
};
