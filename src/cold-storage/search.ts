import { LazaretError } from "../errors.js";
import type { Examined } from "../message/examined.js";
import type { WireMessage } from "../message/message.js";
import { type Answer, ask, unwanted } from "./http.js";
import { inHalves, type Packed, pack } from "./parcel.js";
import { errorTypeIn, outcomesIn } from "./search-answer.js";
import { documentId, documentOf, MAPPINGS } from "./search-document.js";
import { type ColdStore, digestOf, type ShippingOutcome } from "./store.js";

export interface SearchSettings {
  /** Without a login, or a slash at the end. */
  url: string;
  index: string;
  username?: string;
  password?: string;
  /** Elasticsearch's, in its encoded form. */
  apiKey?: string;
}

/** How a message is masked. Where `rules` change, every letter of the archive is indexed again. */
export interface Masking {
  rules: unknown;
  examine(message: WireMessage, queue: string): Examined;
}

/** Half of the 10 MiB to which some hosted clusters limit a request. */
const MAX_BULK_BYTES = 5 * 2 ** 20;
/** An error's reason is left out with the rest: it can be as long as the document. */
const ANSWER_FIELDS = ["_id", "status", "error.type", "error.caused_by.type"].map((field) => `items.index.${field}`);
const ADVICE = "Check the URL, the login, and its rights to see, create and write to the index.";

/** An index of OpenSearch or Elasticsearch, written through the bulk API. */
export function searchStore(settings: SearchSettings, masking: Masking): ColdStore {
  const { url, index } = settings;
  const name = `index "${index}" at ${url}`;
  const login = loginOf(settings);
  const call = (method: string, path: string, signal: AbortSignal, body?: Buffer | string): Promise<Answer> => {
    const headers = { ...login, "content-type": method === "POST" ? "application/x-ndjson" : "application/json" };
    return ask(name, `${url}/${index}${path}`, { method, headers, body }, signal);
  };
  const errorOf = ({ status, text }: Answer): LazaretError => unwanted(name, status, errorTypeIn(text), ADVICE);

  /** Before every parcel, since a bulk request would make a deleted index anew with guessed types. */
  async function ensureIndex(signal: AbortSignal): Promise<void> {
    const found = await call("HEAD", "", signal);
    if (found.status === 200) return;
    if (found.status !== 404) throw errorOf(found);
    const made = await call("PUT", "", signal, JSON.stringify({ mappings: MAPPINGS }));
    if (made.status !== 200 && errorTypeIn(made.text) !== "resource_already_exists_exception") throw errorOf(made);
  }

  async function bulk(packed: readonly Packed[], signal: AbortSignal): Promise<ShippingOutcome[] | "too-large"> {
    const body = Buffer.concat(packed.map(({ bytes }) => bytes));
    if (body.length > MAX_BULK_BYTES && packed.length > 1) return "too-large";
    const answer = await call("POST", `/_bulk?filter_path=error.type,${ANSWER_FIELDS.join(",")}`, signal, body);
    if (answer.status === 413) return "too-large";
    if (answer.status !== 200) throw errorOf(answer);
    const sent = packed.map(({ letter }) => ({ id: letter.id, documentId: documentId(letter) }));
    const outcomes = outcomesIn(answer.text, sent);
    if (outcomes) return outcomes;
    throw new LazaretError("UNREACHABLE", `What answers for ${name} is not the bulk API. Check the URL.`);
  }

  return {
    ...{ store: "search", target: digestOf(url, index, masking.rules), name, parcelSize: 500, parcelOf: () => "" },
    async send(letters, signal) {
      await ensureIndex(signal);
      const { packed, refused } = await pack(letters, (letter) => {
        const document = documentOf(letter, masking.examine(letter.original ?? letter.message, letter.queue));
        return `${JSON.stringify({ index: { _id: documentId(letter) } })}\n${JSON.stringify(document)}\n`;
      });
      const idOf = ({ letter }: Packed): string => letter.id;
      return [...refused, ...(await inHalves(packed, idOf, (some) => bulk(some, signal)))];
    },
  };
}

function loginOf({ username, password, apiKey }: SearchSettings): Record<string, string> {
  if (apiKey !== undefined) return { authorization: `ApiKey ${apiKey}` };
  if (username === undefined) return {};
  return { authorization: `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}` };
}
