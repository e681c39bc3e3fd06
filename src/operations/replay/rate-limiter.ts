import { pause } from "../../waiting.js";
import type { ReplayPace } from "./request.js";
import { carries, SearchTimer, type SecondDeaths } from "./second-deaths.js";

const DEFAULT_DEATHS = { count: 10, share: 0.2 };
/** A batch is at most this much of a second's worth, so the rate is even. */
const BATCH_SECONDS = 0.1;
/** If all that is read ahead is selected, it is still sent within the shortest consumer timeout that RabbitMQ supports. */
const READ_AHEAD_SECONDS = 30;
const LARGEST_BATCH = 100;

/** Holds a replay to its rate, and stops it when too many of its messages die again. */
export class RateLimiter {
  /** The most messages to take at once. */
  readonly batch: number;
  /** The most to read at once in search of the next selected one. */
  readonly readAhead: number;
  readonly #options: ReplayPace;
  readonly #deaths: SecondDeaths;
  readonly #replayId: string;
  readonly #earlier: number;
  readonly #searches = new SearchTimer();
  #dueAt = 0;
  #paced = 0;
  /** Dead letters that have arrived meanwhile and are not ours. */
  #others: number;

  /** `earlier` messages were replayed under this id before a pause or a restart. */
  constructor(options: ReplayPace, deaths: SecondDeaths, replayId: string, earlier = 0) {
    this.#earlier = earlier;
    // The depth does not show how many of those have died, so the first check searches.
    this.#others = earlier > 0 ? Number.NEGATIVE_INFINITY : 0;
    this.#options = options;
    this.#deaths = deaths;
    this.#replayId = replayId;
    this.batch = Math.min(LARGEST_BATCH, Math.ceil((options.rate ?? Number.POSITIVE_INFINITY) * BATCH_SECONDS));
    this.readAhead = Math.ceil((options.rate ?? Number.POSITIVE_INFINITY) * READ_AHEAD_SECONDS);
  }

  /** Waits until more may be sent. Gives the reason to stop instead, if there is one. `total` was there at the start. */
  async before(
    counts: { total: number; sent: number; replayed: number },
    signal?: AbortSignal,
  ): Promise<string | undefined> {
    const { rate } = this.#options;
    if (rate !== undefined) {
      // Time lost to a full target is not made up for in a burst.
      this.#dueAt = Math.max(performance.now(), this.#dueAt + ((counts.sent - this.#paced) * 1000) / rate);
      this.#paced = counts.sent;
      await pause(this.#dueAt - performance.now(), signal);
    }
    return signal?.aborted ? undefined : this.#tooManyDied(counts.total, counts.replayed);
  }

  async #tooManyDied(total: number, inThisPass: number): Promise<string | undefined> {
    const replayed = this.#earlier + inThisPass;
    const most = this.#options.maxDeaths ?? Math.max(DEFAULT_DEATHS.count, DEFAULT_DEATHS.share * replayed);
    if (replayed < most) return undefined;
    const arrived = (await this.#deaths.depth()) - (this.#deaths.countsSource ? total - inThisPass : 0);
    if (arrived - this.#others < most || !this.#searches.isDue) return undefined;
    let ours = 0;
    await this.#searches.time(this.#deaths.search((message) => void (carries(message, this.#replayId) && ours++)));
    this.#others = arrived - ours;
    if (ours < most) return undefined;
    return `Stopped: ${ours} of the ${replayed} replayed messages have died again. Fix the cause, or raise the option "maxDeaths".`;
  }
}
