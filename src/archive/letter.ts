import { LazaretError } from "../errors.js";
import type { WireMessage } from "../message/message.js";

export const LETTER_STATES = ["open", "replaying", "replayed", "discarded"] as const;
export type LetterState = (typeof LETTER_STATES)[number];
export type StateCounts = Record<LetterState, number>;

/** The queue that letters were drained from. */
export interface Place {
  vhost: string;
  queue: string;
}

/** A dead letter in the archive. Times are epoch milliseconds. */
export interface StoredLetter extends Place {
  id: string;
  state: LetterState;
  group: string;
  /** When its headers say that it failed, or else when it was archived. */
  failedAt: number;
  archivedAt: number;
  /** If this is a replayed message that failed again: the letter that it was replayed from. */
  earlierId: string | null;
  /** The value of `HEADER.archiveId` on its replayed copy, by which a second death is linked to it. */
  mark: string;
  /** What a replay sends: as it was archived, or as it was last edited. */
  message: WireMessage;
  /** As it was archived, where it has been edited. */
  original: WireMessage | null;
}

/** The key of the row that an id or a cursor stands for. Throws INVALID_INPUT for what is neither. */
export function rowId(id: string): number {
  if (/^\d{1,15}$/.test(id)) return Number(id);
  throw new LazaretError("INVALID_INPUT", `${JSON.stringify(id.slice(0, 40))} is no id: an id is a whole number.`);
}

export function markOf(row: { id: number; seal: number }): string {
  return `${row.id}.${row.seal.toString(36)}`;
}
