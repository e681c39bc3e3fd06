import type { Archive } from "../../archive/database.js";
import { storeCopies } from "../../archive/ingest/ingest.js";
import { shellWord } from "../../message/shell-word.js";
import type { CopyStore } from "../../queue/kept-copies.js";

/** Keeps copies as closed letters, which retention removes. It keeps none of a mere read, or every look would add some. */
export function keepInArchive(archive: Archive): CopyStore {
  return async (origin, reason) => {
    if (reason === "read") return undefined;
    const state = reason === "replay" ? "replayed" : "discarded";
    return {
      whereabouts:
        "Copies are kept in the archive. To get them out: " +
        `lazaret export ${shellWord(origin.queue)} --archived --state ${state}`,
      add: (messages) => storeCopies(archive, origin, messages, state),
    };
  };
}
