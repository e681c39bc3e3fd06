import { type BodyFormat, bodyFormatOf } from "./body-format.js";
import {
  type Decoded,
  decodedOf,
  failureTimes,
  type LastFailure,
  lastFailureOf,
  type MessageView,
  viewOfWire,
} from "./decoded.js";
import type { MessageFormats } from "./formats.js";
import { type Group, groupOf } from "./group.js";
import type { WireMessage } from "./message.js";
import { decodeBody, jsonOf, type ReadableBody } from "./readable-body.js";

/** A dead letter whose headers, failure and body are each decoded on first use, and then cached. */
export class Examined {
  readonly message: WireMessage;
  readonly formats: MessageFormats;
  readonly #queue: string | null;
  #view: MessageView | undefined;
  #lastFailure: LastFailure | undefined;
  #decoded: Decoded | undefined;
  #group: Group | undefined;
  #body: ReadableBody | undefined;
  #json: { value: unknown } | undefined;

  /** `queue` is the queue that holds the message, or that it was taken from. */
  constructor(message: WireMessage, queue: string | null, formats: MessageFormats) {
    this.message = message;
    this.formats = formats;
    this.#queue = queue;
  }

  get view(): MessageView {
    this.#view ??= viewOfWire(this.message, this.#queue);
    return this.#view;
  }

  get lastFailure(): LastFailure {
    this.#lastFailure ??= lastFailureOf(this.view, this.formats);
    return this.#lastFailure;
  }

  get decoded(): Decoded {
    this.#decoded ??= decodedOf(this.lastFailure);
    return this.#decoded;
  }

  get group(): Group {
    this.#group ??= groupOf(this.lastFailure.failure);
    return this.#group;
  }

  /** Decoded by its schema, or from its charset. `message.body` keeps the bytes. */
  get body(): ReadableBody {
    this.#body ??= decodeBody(this.message.body, this.view.properties, this.#bodyFormat());
    return this.#body;
  }

  /** Several queues can share a DLQ, so the one where the message failed comes first. */
  #bodyFormat(): BodyFormat | undefined {
    const { bodies } = this.formats;
    if (bodies.length === 0) return undefined;
    return bodyFormatOf(bodies, this.lastFailure.failure.failedQueue) ?? bodyFormatOf(bodies, this.#queue);
  }

  /** `undefined` where the body is not JSON, and no schema has decoded it. */
  get json(): unknown {
    this.#json ??= { value: jsonOf(this.body) };
    return this.#json.value;
  }

  /** The latest time at which it is recorded to have failed, or else the time of its publishing, as ISO. */
  get time(): string | null {
    const times = failureTimes(this.lastFailure);
    if (times.length > 0) return times.sort().at(-1) ?? null;
    const { timestamp } = this.view.properties;
    return timestamp instanceof Date ? timestamp.toISOString() : null;
  }
}
