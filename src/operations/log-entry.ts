import { completeAction, type NewAction, recordAction } from "../archive/actions.js";
import type { Archive } from "../archive/database.js";
import { messageOf } from "../errors.js";
import type { Sink } from "../queue/export-file.js";

const NO_LOG = "The reason was not recorded, since no archive was given for the action log.";

/**
 * The action log's entry for what cannot share a transaction with it: a change to a live queue, or an export. It is
 * written beforehand as `unfinished`, so that neither a failure nor a kill leaves the action out of the log.
 */
export class LogEntry {
  /** How many messages the action has dealt with so far. */
  count = 0;
  readonly action: NewAction;
  readonly #archive: Archive | undefined;
  #id: string | undefined;

  constructor(archive: Archive | undefined, action: NewAction) {
    this.#archive = archive;
    this.action = action;
  }

  /** Await it before anything is changed or sent. Only the first call writes. */
  async begin(): Promise<void> {
    this.#id ??= await this.#archive?.write((trx) => recordAction(trx, this.#now(false)));
  }

  /** A sink that begins the entry before its first write to `sink`, and counts the lines. */
  before(sink: Sink): Sink {
    return {
      write: async (lines) => {
        await this.begin();
        // Counted first, since some lines of a write that fails may still arrive.
        for (let at = lines.indexOf("\n"); at >= 0; at = lines.indexOf("\n", at + 1)) this.count++;
        await sink.write(lines);
      },
    };
  }

  /** Stores the count, and gives the warnings for the report. An entry that has not begun stays out of the log. */
  async end(isFinished: boolean): Promise<string[]> {
    const { actor } = this.action;
    const id = this.#id;
    if (!this.#archive) return typeof actor !== "string" && actor.reason !== undefined ? [NO_LOG] : [];
    try {
      if (id !== undefined) await this.#archive.write((trx) => completeAction(trx, id, this.#now(isFinished)));
      return [];
    } catch (error) {
      return [`Entry ${id} of the action log did not get its count, and stays unfinished. ${messageOf(error)}`];
    }
  }

  #now(isFinished: boolean): NewAction {
    const detail = { ...this.action.detail, unfinished: isFinished ? undefined : true };
    return { ...this.action, count: this.count, detail };
  }
}

/** Runs `work`, and ends the entries however it ends. */
export async function withEntries<Report extends { stopped: string | null; warnings: string[] }>(
  entries: readonly LogEntry[],
  work: () => Promise<Report>,
): Promise<Report> {
  const end = async (isFinished: boolean): Promise<string[]> =>
    (await Promise.all(entries.map((entry) => entry.end(isFinished)))).flat();
  const report = await work().catch(async (error: unknown) => {
    await end(false);
    throw error;
  });
  return { ...report, warnings: [...report.warnings, ...new Set(await end(report.stopped === null))] };
}
