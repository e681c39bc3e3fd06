import type { Dialect } from "./dialect.js";
import { nameOrNull, proseOrNull } from "./formats/values.js";

const HEADERS = [
  "reason_poisoned",
  "topic_poisoned",
  "handler_poisoned",
  "subscriber_poisoned",
  "_watermill_requeuer_retries",
];

/** Watermill's poison queue middleware. */
export const watermill: Dialect = {
  name: "watermill",
  recognises: ({ headers }) => "reason_poisoned" in headers || "_watermill_message_uuid" in headers,
  part: { names: /^(topic|handler|subscriber)_poisoned$/, implied: { reason_poisoned: null } },

  read({ headers }) {
    if (!("reason_poisoned" in headers)) return { ending: "reject", failure: {} };
    const name = nameOrNull(headers.topic_poisoned);
    const topic = name === null ? "an unknown topic" : `the topic ${JSON.stringify(name)}`;
    const where = `It failed on ${topic}, which is a queue or an exchange, as Watermill is configured.`;
    return {
      ending: "republish",
      failure: { errorMessage: proseOrNull(headers.reason_poisoned) },
      notes: [where],
      advice: `${where} Use the option "to".`,
    };
  },

  headers: {
    what: "remove the _poisoned headers and the requeuer's count",
    reset: (headers) => headers.without((name) => HEADERS.includes(name)),
  },
};
