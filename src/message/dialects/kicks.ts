import { textOrNull, timeOrNull } from "../deaths.js";
import { readFailure } from "../failure.js";
import { readCount } from "../headers.js";
import type { Properties } from "../properties.js";
import type { Dialect } from "./dialect.js";
import { innerProperties, plainHeader, withOuterHeaders } from "./formats/envelope.js";
import { Json } from "./formats/json.js";
import { attempt, Unreadable } from "./formats/unreadable.js";
import { nameOrNull, queueBefore } from "./formats/values.js";

const ENVELOPE = "retry_info";

/** The Maxretry handler of Kicks and Sneakers, which replaces all properties by one JSON header. */
export const kicks: Dialect = {
  name: "kicks",
  errorQueue: /.-error$/,
  recognises: ({ headers }) => textOrNull(headers[ENVELOPE])?.includes('"num_attempts"') === true,

  read(view) {
    const info = latestInfo(textOrNull(view.headers[ENVELOPE]));
    const text = (name: string): string | null => info.get(name)?.text ?? null;
    const inner = attempt(() => propertiesIn(info));
    const innerHeaders = inner instanceof Unreadable ? {} : inner.headers.toObject();
    const { failedQueue, originalExchange, originalRoutingKey, reason } = readFailure(innerHeaders);
    const isRecorded = reason === "rejected";
    const frames = info.get("backtrace")?.members.map(({ value }) => value.text);
    const namedQueue = queueBefore("-error", view);
    return {
      ending: "republish",
      isLatest: true,
      innerHeaders,
      failure: {
        errorType: text("error_class"),
        errorMessage: text("error_message") ?? text("error"),
        errorStack: frames?.join("\n") ?? null,
        ...(isRecorded
          ? { failedQueue: nameOrNull(failedQueue), originalExchange, originalRoutingKey }
          : { failedQueue: namedQueue }),
        attempts: readCount(info.get("num_attempts")?.source) || null,
        failedAt: timeOrNull(text("failed_at")),
      },
      notes:
        isRecorded || namedQueue !== null
          ? [
              `The failing queue is derived from ${isRecorded ? "the x-death in retry_info" : "the error queue's name"}.`,
            ]
          : [],
    };
  },

  envelope: {
    what: "restore the properties and headers from retry_info",
    inBody: false,
    open({ exchange, routingKey, properties: { headers }, body }) {
      const inner = propertiesIn(latestInfo(headers.text(ENVELOPE) ?? null));
      const outer = headers.without((name) => name === ENVELOPE);
      return { exchange, routingKey, properties: withOuterHeaders(inner, outer), body };
    },
  },
};

/** After a repeated failure the header is an array, with the newest first. */
function latestInfo(header: string | null): Json {
  const json = Json.read(header ?? "");
  return (json.isArray ? json.members[0]?.value : undefined) ?? json;
}

function propertiesIn(info: Json): Properties {
  const json = info.get("properties");
  if (!json?.isObject) throw new Unreadable("it holds no properties");
  return innerProperties({
    property: (name) => json.get(name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)),
    headers: json.get("headers"),
    header: plainHeader,
  });
}
