import type { LetterState, Place, StoredLetter } from "../../archive/letter.js";
import type { MaskedMessage } from "../../auth/mask/mask.js";
import type { Examined } from "../../message/examined.js";
import type { Group } from "../../message/group.js";

/** A message as the caller may see it. */
export interface Entry extends Place {
  id: string;
  seen: Examined & { message: MaskedMessage };
  /** Absent for a message that is still in the broker. */
  stored?: Pick<StoredLetter, "state" | "archivedAt" | "failedAt"> & { edited: boolean };
}

export interface ShelfGroup extends Group {
  count: number;
  firstAt: string | null;
  lastAt: string | null;
  /** Failures by their time, in no order. */
  failures: { at: number; count: number }[];
}

export interface ShelfQuery {
  /** Only these. One that is not on the shelf is passed over. */
  ids?: readonly string[];
  group?: string;
  selects?(entry: Entry): boolean;
  order: "newest" | "oldest";
  cursor?: string;
  limit: number;
  signal: AbortSignal;
}

export interface ShelfPage {
  entries: Entry[];
  scanned: number;
  cursor: string | null;
}

/** The dead letters of one queue, in the archive or in a look, as one role sees them. No call takes long. */
export interface Shelf extends Place {
  /** The same id can come more than once. `failures` may leave out those before `since`. */
  groups(since: number): Promise<{ groups: ShelfGroup[]; more: boolean }>;
  page(query: ShelfQuery): Promise<ShelfPage>;
}

export type StateChoice = LetterState | "any";
