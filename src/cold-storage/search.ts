import { z } from "zod";
import { asArchived, type MessageVersion } from "../auth/caller.js";
import { LazaretError } from "../errors.js";
import { basicAuth, type HttpResponse } from "../http.js";
import type { Examined } from "../message/examined.js";
import { documentId, documentOf, MAPPINGS } from "./search-document.js";
import {
  type ColdStore,
  digestOf,
  inHalves,
  requestStore,
  type SerializedLetter,
  type ShippingOutcome,
  serialize,
  statusError,
} from "./store.js";

interface SearchSettings {
  /** Without a login, or a slash at the end. */
  url: string;
  index: string;
  username?: string;
  password?: string;
  /** Elasticsearch's, in its encoded form. */
  apiKey?: string;
}

/** How a message is masked. Where `rules` change, every letter of the archive is indexed again. */
interface Redaction {
  rules: unknown;
  examine(message: MessageVersion, queue: string): Examined;
}

/** Half of the 10 MiB to which some hosted clusters limit a request. */
const MAX_BULK_BYTES = 5 * 2 ** 20;
/** The fields requested of a bulk response. An error's reason is omitted: it can be as long as the document. */
const ANSWER_FIELDS = ["_id", "status", "error.type", "error.caused_by.type"].map((field) => `items.index.${field}`);
const ADVICE = "Check the URL, the login, and its rights to see, create and write to the index.";

/** An index of OpenSearch or Elasticsearch, written through the bulk API. */
export function searchStore(settings: SearchSettings, redaction: Redaction): ColdStore {
  const { url, index } = settings;
  const name = `index "${index}" at ${url}`;
  const login = loginOf(settings);
  const call = (method: string, path: string, signal: AbortSignal, body?: Buffer | string): Promise<HttpResponse> => {
    const headers = { ...login, "content-type": method === "POST" ? "application/x-ndjson" : "application/json" };
    return requestStore(name, `${url}/${index}${path}`, { method, headers, body, signal });
  };
  const errorOf = ({ status, text }: HttpResponse): LazaretError =>
    statusError(name, status, errorTypeIn(text), ADVICE);

  /** Runs before every batch, since a bulk request would recreate a deleted index with guessed field types. */
  async function ensureIndex(signal: AbortSignal): Promise<void> {
    const found = await call("HEAD", "", signal);
    if (found.status === 200) return;
    if (found.status !== 404) throw errorOf(found);
    const made = await call("PUT", "", signal, JSON.stringify({ mappings: MAPPINGS }));
    if (made.status !== 200 && errorTypeIn(made.text) !== "resource_already_exists_exception") throw errorOf(made);
  }

  async function bulk(
    serialized: readonly SerializedLetter[],
    signal: AbortSignal,
  ): Promise<ShippingOutcome[] | "too-large"> {
    const body = Buffer.concat(serialized.map(({ bytes }) => bytes));
    if (body.length > MAX_BULK_BYTES && serialized.length > 1) return "too-large";
    const answer = await call("POST", `/_bulk?filter_path=error.type,${ANSWER_FIELDS.join(",")}`, signal, body);
    if (answer.status === 413) return "too-large";
    if (answer.status !== 200) throw errorOf(answer);
    const sent = serialized.map((letter) => ({ id: letter.id, documentId: documentId(letter) }));
    const outcomes = outcomesIn(answer.text, sent);
    if (outcomes) return outcomes;
    throw new LazaretError("UNREACHABLE", `What answers for ${name} is not the bulk API. Check the URL.`);
  }

  return {
    store: "search",
    target: digestOf(url, index, redaction.rules),
    name,
    batchSize: 500,
    batchKey: () => "",
    async send(letters, signal) {
      await ensureIndex(signal);
      const { serialized, refused } = await serialize(letters, (letter) => {
        const document = documentOf(letter, redaction.examine(asArchived(letter), letter.queue));
        return `${JSON.stringify({ index: { _id: documentId(letter) } })}\n${JSON.stringify(document)}\n`;
      });
      return [...refused, ...(await inHalves(serialized, (some) => bulk(some, signal)))];
    },
  };
}

function loginOf({ username, password, apiKey }: SearchSettings): Record<string, string> {
  if (apiKey !== undefined) return { authorization: `ApiKey ${apiKey}` };
  return username === undefined ? {} : basicAuth(username, password ?? "");
}

// An error's `reason` can quote a document or name a user, so only its `type` is ever read.

const errorType = z.string().regex(/^[a-z_]{1,80}$/);
const fault = z.object({ type: errorType, caused_by: z.object({ type: errorType }).optional().catch(undefined) });
const failure = z.object({ error: fault });
const item = z.object({ _id: z.string(), status: z.number(), error: fault.optional().catch(undefined) });
const bulkResponse = z.object({ items: z.array(z.object({ index: item })) });

/** This error has status 400, but is about the index and not the document, so the document is tried again. */
const INDEX_CLOSED = "index_closed_exception";

/** The type of the error with which a whole request failed. */
function errorTypeIn(text: string): string | undefined {
  return failure.safeParse(jsonIn(text)).data?.error.type;
}

/** The outcome of each document in a bulk response. `undefined` unless it lists exactly `sent`, in order. */
export function outcomesIn(
  text: string,
  sent: readonly { id: string; documentId: string }[],
): ShippingOutcome[] | undefined {
  const items = bulkResponse.safeParse(jsonIn(text)).data?.items;
  if (items?.length !== sent.length) return undefined;
  const outcomes: ShippingOutcome[] = [];
  for (const [index, { id, documentId }] of sent.entries()) {
    const answer = items[index]?.index;
    if (answer?._id !== documentId) return undefined;
    const { status, error } = answer;
    const types = [error?.type, error?.caused_by?.type].filter(Boolean).join(", ");
    const problem = `The index answered ${status}${types && ` (${types})`}.`;
    const isOwnFault = (status === 400 || status === 413) && error?.type !== INDEX_CLOSED;
    if (status === 200 || status === 201) outcomes.push({ id, result: "held" });
    else outcomes.push({ id, result: isOwnFault ? "refused" : "later", problem });
  }
  return outcomes;
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
