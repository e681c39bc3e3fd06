import { decodeMessage, viewOfWire } from "../../message/decoded.js";
import { attempt, Unreadable } from "../../message/dialects/formats/unreadable.js";
import { DIALECTS } from "../../message/dialects/list.js";
import { MASKED } from "../../message/group.js";
import type { WireMessage } from "../../message/message.js";
import { readableBody } from "../../message/readable-body.js";
import { literal, Secrets } from "./secrets.js";
import { Walk } from "./walk.js";

/** Names, or the ends of dotted paths, in any letter case. */
export interface MaskRules {
  fields: readonly string[];
  headers: readonly string[];
}

/** A message as one person may see it. */
export interface MaskedMessage extends WireMessage {
  /** The body could not be searched for masked fields, so none of it is here. */
  readonly withheld?: boolean;
}

/** Headers that hold an error's text, also one that is left over from an earlier failure. */
const ERROR_TEXT = /(error|exception|fault).*(message|stack|trace|detail)/;
const ERROR_KNOWN_BY = 64;

/**
 * Makes the copy of a message that a viewer gets. All that a viewer sees, searches or exports is derived from that
 * copy, so no later step has to know what is secret.
 */
export class Mask {
  readonly #hidesFields: boolean;
  /** Envelopes put headers in the body and bodies in headers, so both lists apply in both places. */
  readonly #endings: string[];
  /** A masked name as a key in text that is not JSON, such as a printed object or XML, and all that follows it. */
  readonly #mention: RegExp;

  /** At least one of the lists must have an entry. */
  constructor({ fields, headers }: MaskRules) {
    this.#hidesFields = fields.length > 0;
    this.#endings = [...fields, ...headers].map((rule) => `.${rule.toLowerCase()}`);
    const names = this.#endings.map((ending) => literal(ending.slice(ending.lastIndexOf(".") + 1)));
    this.#mention = new RegExp(`((?<![a-z\\d])(?:${names.join("|")})(?:\\\\{0,8}["'\\]])? {0,4}[:=>;]).+`, "is");
  }

  apply(message: WireMessage, queue: string | null): MaskedMessage {
    const hides = (path: string): boolean => this.#endings.some((ending) => `.${path}`.endsWith(ending));
    const secrets = new Secrets();
    const gather = new Walk({ hides, hidden: (value) => secrets.add(value), shown: (text) => text });
    const layers = layersOf(message, queue);
    const parsed = layers.map((layer) => {
      if (!layer) return false;
      gather.headers(layer.properties.headers);
      return layer.body.length === 0 || gather.document(readableBody(layer.body).text ?? "") !== undefined;
    });
    const isUnreadEnvelope = layers.length > 1 && !parsed[0];
    const withheld =
      secrets.overflowed || gather.gaveUp || isUnreadEnvelope || (this.#hidesFields && parsed.includes(false));

    // The secrets of a withheld body are unknown, and its error may quote any of them.
    const errors = withheld ? errorTextsOf(message, queue) : [];
    const scrub = secrets.scrubber();
    const shown = (text: string): string =>
      errors.some((error) => text.includes(error)) ? MASKED : scrub(text.replace(this.#mention, `$1 ${MASKED}`));
    const walk = new Walk({ hides: (path) => hides(path) || (withheld && ERROR_TEXT.test(path)), hidden() {}, shown });
    const short = (text: string): string => (shown(text) === text ? text : MASKED);
    const changed = Object.entries(message.properties.values()).flatMap(([name, value]) =>
      typeof value === "string" && short(value) !== value ? [[name, MASKED]] : [],
    );
    const headers = walk.headers(message.properties.headers);
    return {
      exchange: short(message.exchange),
      routingKey: shown(message.routingKey),
      properties: message.properties.with({ ...Object.fromEntries(changed), headers }),
      body: withheld ? Buffer.from(MASKED) : walk.bytes(message.body),
      withheld,
    };
  }
}

/** The message, then the one that its body wraps, if any: `undefined` where that cannot be unwrapped. */
function layersOf(message: WireMessage, queue: string | null): (WireMessage | undefined)[] {
  const view = viewOfWire(message, queue);
  const envelope = DIALECTS.find((dialect) => dialect.envelope?.inBody && dialect.recognises(view))?.envelope;
  if (!envelope) return [message];
  const inner = attempt(() => envelope.open(message));
  return [message, inner instanceof Unreadable ? undefined : inner];
}

function errorTextsOf(message: WireMessage, queue: string | null): string[] {
  const { errorMessage, errorStack } = decodeMessage(viewOfWire(message, queue)).failure;
  return [errorMessage, errorStack].flatMap((text) => (text ? [text.slice(0, ERROR_KNOWN_BY)] : []));
}
