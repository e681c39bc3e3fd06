import { createContext, Script } from "node:vm";
import { InvalidFilter } from "./invalid-filter.js";

const CALL = new Script("work()");
/** It isolates nothing: running a script is the one way to stop synchronous code after a time. */
const CONTEXT = createContext({ work: undefined });

/** Limits how long a filter may run in one turn of the event loop, over however many messages. */
export class Deadline {
  readonly #ms: number;
  #spent: number | undefined;

  constructor(ms: number) {
    this.#ms = ms;
  }

  /** `work` may be stopped anywhere, so it must change nothing that outlives the selection. */
  run<Result>(work: () => Result): Result {
    if (this.#spent === undefined) {
      this.#spent = 0;
      setImmediate(() => {
        this.#spent = undefined;
      });
    }
    if (this.#spent >= this.#ms) throw this.#exceeded();
    CONTEXT.work = (): Result => {
      const start = performance.now();
      const result = work();
      this.#spent = (this.#spent ?? 0) + performance.now() - start;
      return result;
    };
    try {
      return CALL.runInContext(CONTEXT, { timeout: this.#ms });
    } catch (error) {
      throw (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? this.#exceeded() : error;
    } finally {
      CONTEXT.work = undefined;
    }
  }

  #exceeded(): InvalidFilter {
    return new InvalidFilter(
      `The filter was stopped: it ran for over ${this.#ms} ms on one batch of messages. ` +
        "Simplify its loops, narrow it with a group or a search, or use the command line, which has no such limit.",
    );
  }
}
