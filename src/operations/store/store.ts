import type { LetterState, Place, StoredLetter } from "../../archive/letter.js";
import type { LetterDetail } from "../../archive/read.js";
import type { MessageFormats } from "../../message/formats.js";
import type { ScanOptions } from "../../queue/scan.js";
import type { Letter, Source } from "../../queue/source.js";

/** A message as a store gives it. */
export interface DeadLetter extends Letter {
  /** Where the store can find a message by an id. A live queue cannot. */
  readonly id?: string;
  /** Where it comes from the archive. */
  readonly stored?: StoredLetter;
  /** The same with its history, where the range asked for that. */
  readonly detail?: LetterDetail;
  /** The store has found that it cannot hold the range's `search`, and gives its id without its content. */
  readonly isRuledOut?: boolean;
}

/** What a store narrows a reading by, as far as it has an index for it. The filter tests the rest. */
export interface Range {
  ids?: readonly (string | number)[];
  groups?: readonly string[];
  /** Default: `open`. */
  state?: LetterState | "any";
  /** By arrival. Default: `oldest`. */
  order?: "oldest" | "newest";
  /** Starts after the message with this id. */
  cursor?: string;
  withHistory?: boolean;
  /** Text in lower case. The store may rule out messages that cannot hold it, so never give it where there are masks. */
  search?: string;
  /** A group that has no messages selects nothing, and is not taken for a typo. */
  allowsEmptyGroup?: boolean;
}

/** What `select` reads. */
export interface Readable<Message extends Letter = DeadLetter> {
  /** Touches no message. Close what it gives. */
  open(range: Range, options: ScanOptions): Promise<Source<Message>>;
  /** Throws UNREACHABLE where the connection was lost, so that a reading which broke off does not pass for a whole one. */
  checkConnected?(): void;
  /** After a reading that selected nothing: a warning that says why, or INVALID_INPUT for what looks like a typo. */
  explainEmpty?(range: Range): Promise<string[]>;
}

/** Where the dead letters of one queue are kept: in that queue, or in the archive. */
export interface Store extends Readable, Place {
  readonly kind: "queue" | "archive";
  /** How its messages are read. */
  readonly formats: MessageFormats;
  /** Takes messages that are being read out of the store, and gives how many it could. */
  remove(letters: readonly DeadLetter[]): Promise<number>;
}
