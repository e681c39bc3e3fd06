import { decodeMessage, viewOfWire } from "../../message/decoded.js";
import { attempt, Unreadable } from "../../message/dialects/formats/unreadable.js";
import { DIALECTS } from "../../message/dialects/list.js";
import { Examined } from "../../message/examined.js";
import { type MessageFormats, NO_FORMATS } from "../../message/formats.js";
import { MASKED } from "../../message/group.js";
import type { WireMessage } from "../../message/message.js";
import { type ReadableBody, readableBody } from "../../message/readable-body.js";
import { Mentions } from "./mentions.js";
import { Secrets } from "./secrets.js";
import { Walk } from "./walk.js";

/** Names, or the ends of dotted paths, in any letter case. */
export interface MaskRules {
  fields: readonly string[];
  headers: readonly string[];
  /** Hides every error's message and stack, and leaves its type. */
  errorText?: boolean;
}

/** A message as one person may see it. */
export interface MaskedMessage extends WireMessage {
  /** The body could not be searched for masked fields, so none of it is here. */
  readonly withheld?: boolean;
  /** Set where the error's text was removed, since some frameworks record the type only in that text. */
  readonly errorType?: string | null;
  /** The masked body, already decoded. Its schema and its charset no longer apply to `body`. */
  readonly readable?: ReadableBody;
}

/** Headers that hold an error's text, also one that is left over from an earlier failure. */
const ERROR_TEXT =
  /(error|exception|fault).*(message|stack|trace|detail)|(lazaret-error-(code|causes)|x-last-error|reason_poisoned|traceback|backtrace|retry_info\.error|^body\.exception)$/;
const ERROR_KNOWN_BY = 64;

/**
 * Makes the copy of a message that a viewer gets. All that a viewer sees, searches or exports is derived from that
 * copy, so no later step has to know what is secret.
 */
export class Mask {
  readonly #hidesFields: boolean;
  readonly #hidesErrorText: boolean;
  /** Envelopes put headers in the body and bodies in headers, so both lists apply in both places. */
  readonly #endings: string[];
  readonly #errorEndings: string[];
  readonly #mentions: Mentions;
  readonly #formats: MessageFormats;

  constructor({ fields, headers, errorText = false }: MaskRules, formats: MessageFormats = NO_FORMATS) {
    this.#formats = formats;
    this.#hidesFields = fields.length > 0;
    this.#hidesErrorText = errorText;
    this.#endings = [...fields, ...headers].map(endingOf);
    this.#errorEndings = formats.dialects.flatMap(({ errorHeaders = [] }) => errorHeaders.map(endingOf));
    this.#mentions = new Mentions([...fields, ...headers]);
  }

  /** `others` are the message's other versions. An edit changes a value, but not the error that quotes it. */
  apply(message: WireMessage, queue: string | null, others: readonly WireMessage[] = []): MaskedMessage {
    const secrets = new Secrets();
    const versions = [message, ...others];
    const searched = versions.map((version) => this.#gather(version, queue, secrets));
    const withheld = secrets.overflowed || !searched[0];
    // The secrets of a body that could not be searched are unknown, and the error may quote any of them.
    const hidesError = this.#hidesErrorText || withheld || searched.includes(false);
    const errors = hidesError ? versions.flatMap((version) => errorTextsOf(version, queue, this.#formats)) : [];

    const { failure, deaths } = decodeMessage(viewOfWire(message, queue), this.#formats);
    const { errorType, failedQueue, originalExchange, reason, failedAt } = failure;
    const properties = message.properties.values();
    // These quote nothing, so the address "orders@example.com" must not hide the queue "orders".
    const names = new Set<unknown>([queue, errorType, failedQueue, originalExchange, reason, failedAt]);
    for (const death of deaths) names.add(death.queue).add(death.exchange).add(death.reason);
    names.add(message.exchange).add(properties.contentType);

    const shownName = (name: string): string => secrets.withoutValues(this.#mentions.cut(name, ""));
    const shown = (text: string, path = ""): string => {
      if (names.has(text)) return shownName(text);
      if (errors.some((error) => text.includes(error))) return MASKED;
      return secrets.withoutParts(this.#mentions.cut(text, path));
    };
    const hides = (path: string): boolean => this.#hides(path) || (hidesError && this.#holdsError(path));
    const walk = new Walk({ hides, hidden() {}, shown, shownName });
    const short = (text: string): string => (shown(text) === text ? text : MASKED);
    const changed = Object.entries(properties).flatMap(([name, value]) =>
      typeof value === "string" && short(value) !== value ? [[name, MASKED]] : [],
    );
    const headers = walk.headers(message.properties.headers);
    const read = this.#read(message, queue);
    const { body, readable } = withheld ? withheldBody(read) : maskedBody(message.body, read, walk);
    return {
      exchange: short(message.exchange),
      routingKey: shown(message.routingKey),
      properties: message.properties.with({ ...Object.fromEntries(changed), headers }),
      body,
      readable,
      withheld,
      errorType: this.#hidesErrorText ? errorType && shownName(errorType) : undefined,
    };
  }

  #read(message: WireMessage, queue: string | null): ReadableBody {
    return new Examined(message, queue, this.#formats).body;
  }

  #hides(path: string): boolean {
    return this.#endings.some((ending) => `.${path}`.endsWith(ending));
  }

  #holdsError(path: string): boolean {
    return ERROR_TEXT.test(path) || this.#errorEndings.some((ending) => `.${path}`.endsWith(ending));
  }

  /** Adds a message's masked values to `secrets`. Returns false if it may have others, which could not be found. */
  #gather(message: WireMessage, queue: string | null, secrets: Secrets): boolean {
    const walk = new Walk({
      hides: (path) => this.#hides(path),
      hidden: (value) => secrets.add(value),
      shown: (text) => text,
      shownName: (name) => name,
    });
    const layers = layersOf(message, queue);
    const parsed = layers.map((layer) => {
      if (!layer) return false;
      walk.headers(layer.properties.headers);
      const { text, problem } = layer === message ? this.#read(message, queue) : readableBody(layer.body);
      const isSearched = walk.document(text ?? "") !== undefined;
      return layer.body.length === 0 || (isSearched && !(problem && this.#hidesFields));
    });
    const isUnreadEnvelope = layers.length > 1 && !parsed[0];
    return !(walk.gaveUp || isUnreadEnvelope || (this.#hidesFields && parsed.includes(false)));
  }
}

type MaskedBody = Pick<MaskedMessage, "body" | "readable">;

function withheldBody({ problem }: ReadableBody): MaskedBody {
  const body = Buffer.from(MASKED);
  return { body, readable: { ...readableBody(body), problem } };
}

function maskedBody(stored: Buffer, read: ReadableBody, walk: Walk): MaskedBody {
  if (read.schema === undefined && read.charset === undefined) {
    const body = walk.bytes(stored);
    return { body, readable: body === stored ? read : { ...readableBody(body), problem: read.problem } };
  }
  const bytes = walk.bytes(read.bytes);
  // Encoded bytes can hold more than their JSON shows, such as the earlier value of a field that was sent twice.
  const isUnchanged = bytes === read.bytes && read.schema === undefined;
  return { body: isUnchanged ? stored : bytes, readable: { ...read, bytes, text: bytes.toString() } };
}

function endingOf(name: string): string {
  return `.${name.toLowerCase()}`;
}

/** The message, then the one that its body wraps, if any: `undefined` where that cannot be unwrapped. */
function layersOf(message: WireMessage, queue: string | null): (WireMessage | undefined)[] {
  const view = viewOfWire(message, queue);
  const envelope = DIALECTS.find((dialect) => dialect.envelope?.inBody && dialect.recognises(view))?.envelope;
  if (!envelope) return [message];
  const inner = attempt(() => envelope.open(message));
  return [message, inner instanceof Unreadable ? undefined : inner];
}

function errorTextsOf(message: WireMessage, queue: string | null, formats: MessageFormats): string[] {
  const { errorMessage, errorStack } = decodeMessage(viewOfWire(message, queue), formats).failure;
  return [errorMessage, errorStack].flatMap((text) => (text ? [text.slice(0, ERROR_KNOWN_BY)] : []));
}
