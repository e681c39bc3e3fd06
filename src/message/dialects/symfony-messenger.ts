import { type HeaderValues, textOrNull, timeOrNull } from "../deaths.js";
import type { Dialect, FrameworkRecord } from "./dialect.js";
import { Json } from "./formats/json.js";
import { addSlashes, PhpDocument, type PhpValue, phpProperty, phpText, stripSlashes } from "./formats/php.js";
import { checkSize, Unreadable } from "./formats/unreadable.js";

const NAMESPACE = "Symfony\\Component\\Messenger\\Stamp\\";
const ERROR = `${NAMESPACE}ErrorDetailsStamp`;
const REDELIVERY = `${NAMESPACE}RedeliveryStamp`;
const SENT_TO_FAILURE = `${NAMESPACE}SentToFailureTransportStamp`;
const STAMPS = [ERROR, REDELIVERY, SENT_TO_FAILURE];
const HEADER_PREFIX = "X-Message-Stamp-";
const HEADERS = STAMPS.map((stamp) => HEADER_PREFIX + stamp);
const MAY_BE_RETRIED =
  "Symfony also rejects each attempt that it retries, so this may be a copy of a message that has succeeded since.";

/** A multiple of three bytes, so that its base64 is a prefix too. */
const OPENING = Buffer.from(String.raw`O:36:\"Symfony\\Component\\Messenger\\Envelope\"`);
const BASE64_OPENING = Buffer.from(OPENING.toString("base64"));

/** Symfony Messenger, whose stamps are in the body with the PHP serializer and in headers with the JSON one. */
export const symfonyMessenger: Dialect = {
  name: "symfony-messenger",
  recognises: ({ headers, body }) => HEADERS.some((name) => name in headers) || isSerialized(body),
  read: ({ headers, body }) => (body && isSerialized(body) ? readBody(body) : readHeaders(headers)),

  headers: {
    what: "remove the SentToFailureTransport, Redelivery and ErrorDetails stamps from the headers",
    reset: (headers) => headers.without((name) => HEADERS.includes(name)),
  },

  body: {
    what: "remove the SentToFailureTransport, Redelivery and ErrorDetails stamps from the body",
    otherwise: "Symfony may drop a message that fails again, as it sends none to the failure transport twice.",
    edit(body) {
      if (!isSerialized(body)) return null;
      const { document, stamps } = unserialize(body);
      const unwanted = STAMPS.flatMap((stamp) => stamps.entries.find(({ name }) => name === stamp) ?? []);
      if (unwanted.length === 0) return null;
      const edited = addSlashes(document.without(stamps, unwanted));
      return startsWith(body, OPENING) ? edited : Buffer.from(edited.toString("base64"));
    },
  },
};

function startsWith(body: Buffer, opening: Buffer): boolean {
  return body[0] === opening[0] && opening.equals(body.subarray(0, opening.length));
}

function isSerialized(body: Buffer | null): boolean {
  return body !== null && (startsWith(body, OPENING) || startsWith(body, BASE64_OPENING));
}

function unserialize(body: Buffer): { document: PhpDocument; stamps: PhpValue } {
  checkSize(body);
  const slashed = startsWith(body, OPENING) ? body : Buffer.from(body.toString("latin1"), "base64");
  const document = new PhpDocument(stripSlashes(slashed));
  const stamps = phpProperty(document.root, "stamps");
  if (stamps?.type !== "a") throw new Unreadable("its envelope has no stamps");
  return { document, stamps };
}

function readBody(body: Buffer): FrameworkRecord {
  const { stamps } = unserialize(body);
  const last = (stamp: string): PhpValue | undefined => phpProperty(stamps, stamp)?.entries.at(-1)?.value;
  const error = last(ERROR);
  const time = phpProperty(last(REDELIVERY), "redeliveredAt");
  const zone = phpText(phpProperty(time, "timezone"));
  const date = phpText(phpProperty(time, "date"))?.replace(" ", "T");
  return recordOf(phpText(phpProperty(last(SENT_TO_FAILURE), "originalReceiverName")), {
    errorType: phpText(phpProperty(error, "exceptionClass")),
    errorMessage: phpText(phpProperty(error, "exceptionMessage")),
    errorStack: phpText(phpProperty(phpProperty(error, "flattenException"), "traceAsString")),
    failedAt: timeOrNull(`${date}${zone === "UTC" ? "Z" : zone}`),
  });
}

function readHeaders(headers: HeaderValues): FrameworkRecord {
  const last = (stamp: string): Json | undefined =>
    Json.read(textOrNull(headers[HEADER_PREFIX + stamp]) ?? "[]").members.at(-1)?.value;
  const error = last(ERROR);
  return recordOf(last(SENT_TO_FAILURE)?.get("originalReceiverName")?.text ?? null, {
    errorType: error?.get("exceptionClass")?.text ?? null,
    errorMessage: error?.get("exceptionMessage")?.text ?? null,
    errorStack: error?.get("flattenException")?.get("trace_as_string")?.text ?? null,
    failedAt: timeOrNull(last(REDELIVERY)?.get("redeliveredAt")?.text),
  });
}

function recordOf(transport: string | null, { failedAt, ...error }: FrameworkRecord["failure"]): FrameworkRecord {
  if (transport === null) {
    const notes = error.errorType ? ["The error is the previous attempt's."] : [];
    return { ending: "reject", failure: error, notes: [...notes, MAY_BE_RETRIED] };
  }
  const where = `It failed in the transport ${JSON.stringify(transport.slice(0, 255))}, whose queue Symfony does not record.`;
  return {
    ending: "republish",
    failure: { ...error, failedAt },
    notes: [where],
    advice: `${where} Use the option "to".`,
  };
}
