import {
  type Action,
  getAction,
  type ActionQuery,
  lettersOfAction,
  listActions,
  type Paging,
} from "../archive/actions.js";
import type { Archive } from "../archive/database.js";
import { type Changed, countRestored, undoDiscard } from "../archive/discard.js";
import { authorizeChange, type Caller, maySee } from "../auth/caller.js";
import { LazaretError } from "../errors.js";

/** The action log as one caller may see it, and the undoing of a discard in it. */
export class ActionLog {
  readonly #archive: Archive;
  readonly #caller: Caller;

  constructor(archive: Archive, caller: Caller) {
    this.#archive = archive;
    this.#caller = caller;
  }

  /** The newest first. */
  async list(query: ActionQuery): ReturnType<typeof listActions> {
    const page = await listActions(this.#archive, query, this.#caller.vhosts);
    for (const action of page.actions) {
      if (action.kind === "discard") action.restored = await countRestored(this.#archive, action);
    }
    return page;
  }

  /** Which letters an action changed. An action that does not exist has none. */
  async lettersOf(id: string, paging: Paging): ReturnType<typeof lettersOfAction> {
    const action = await getAction(this.#archive, id);
    if (action && !maySee(this.#caller, action)) throw new LazaretError("NOT_FOUND", `There is no action ${id} here.`);
    return lettersOfAction(this.#archive, id, paging);
  }

  /** The entry for a discard from the archive. */
  async getDiscard(id: string): Promise<Action> {
    const action = await getAction(this.#archive, id);
    if (action?.kind === "discard" && maySee(this.#caller, action)) return action;
    throw new LazaretError("NOT_FOUND", `The archive has no discard ${id}. A discard prints its id at the end.`);
  }

  /** Opens again what one discard closed, but no letter that has changed since. */
  async undoDiscard(id: string): Promise<Changed> {
    const action = await this.getDiscard(id);
    authorizeChange(this.#caller, action);
    return undoDiscard(this.#archive, action, this.#caller);
  }
}
