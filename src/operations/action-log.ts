import {
  type Action,
  type ActionQuery,
  getAction,
  lettersOfAction,
  listActions,
  type Paging,
} from "../archive/actions.js";
import type { Archive } from "../archive/database.js";
import { type Changed, countRestored, undoDiscard } from "../archive/discard.js";
import { authorizeChange, type Caller, maySee, visibleTo } from "../auth/caller.js";
import type { Subject } from "../auth/scope.js";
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
    const page = await listActions(this.#archive, query, this.#caller.vhosts, visibleTo(this.#caller));
    for (const action of page.actions) {
      if (action.kind === "discard") action.restored = await countRestored(this.#archive, action);
    }
    return page;
  }

  /** Which letters an action changed. An action that does not exist has none. */
  async lettersOf(
    id: string,
    paging: Paging,
  ): Promise<Awaited<ReturnType<typeof lettersOfAction>> & { subject: Subject }> {
    const action = await getAction(this.#archive, id);
    // Somebody who sees only a part of the log must not be able to tell a hidden action from a missing one.
    const { vhost = null, queue = null } = action ?? {};
    if (!maySee(this.#caller, { vhost, queue })) throw new LazaretError("NOT_FOUND", `There is no action ${id} here.`);
    return { ...(await lettersOfAction(this.#archive, id, paging)), subject: { vhost, queue } };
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
