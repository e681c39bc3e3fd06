import type { HeaderValues } from "../deaths.js";
import type { Failure } from "../failure.js";
import type { FieldTable } from "../field-table.js";
import type { MessageView, WireMessage } from "../message.js";

/** A failure as one framework recorded it, before it is compared with the broker's record and Lazaret's. */
export interface FrameworkRecord {
  /** A field that is left out may be filled from `x-death`. `null` says that it cannot be known. */
  failure: Partial<Failure>;
  /**
   * How the framework gives up on a message.
   * - `reject`: the broker dead-letters it, so `x-death` says where it failed.
   * - `republish`: the framework moves it, so `x-death` is about something earlier or later.
   */
  ending: "reject" | "republish";
  /** The route or an envelope shows that nothing has consumed the message since the framework moved it. */
  isLatest?: boolean;
  /** The headers of the message inside an envelope. */
  innerHeaders?: HeaderValues;
  notes?: string[];
  /** What to do when no failing queue is known. */
  advice?: string;
}

/**
 * How one framework records a failure, and what a replay must undo. Everything that it is given is untrusted. Its
 * functions throw `Unreadable` for content that they cannot make sense of, and nothing else.
 */
export interface Dialect {
  /** Appears in JSON output, so it never changes. */
  readonly name: string;
  /** The names that the framework gives to its error queues. */
  readonly errorQueue?: RegExp;
  /** Headers that hold an error's text under names which do not show it. Masks hide them with the error. */
  readonly errorHeaders?: readonly string[];
  /**
   * Asked of every message: it may look at headers, properties and the body's first bytes, and parses nothing.
   * A header's value or a body that it goes by must be known to `groupAndRouteKeyOf`.
   */
  recognises(view: MessageView): boolean;
  read(view: MessageView): FrameworkRecord;
  /** The id that the framework gave the message, where it does not put that in the `message_id` property. */
  idOf?(view: MessageView): string | null;
  /**
   * For a paste, which may show only some of the headers. Where `atLeast` of its names match `names` (default: one), it
   * is read as if it also had the `implied` headers. A message on a broker is whole, and is never completed.
   */
  readonly part?: {
    readonly names: RegExp;
    readonly atLeast?: number;
    readonly implied: Readonly<Record<string, string | null>>;
  };
  /** Each `what` below is shown in the replay's plan, and completes the sentence "The replay will …". */
  readonly envelope?: {
    readonly what: string;
    readonly inBody: boolean;
    open(message: WireMessage): WireMessage;
  };
  readonly headers?: {
    readonly what: string;
    reset(headers: FieldTable): FieldTable;
  };
  readonly body?: {
    readonly what: string;
    /** What happens to a message that is replayed without the edit. */
    readonly otherwise: string;
    /** `null` when there is nothing to edit. */
    edit(body: Buffer): Buffer | null;
  };
}
