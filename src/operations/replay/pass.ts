import type { Inspector } from "../../queue/inspector.js";
import type { KeptCopies } from "../../queue/kept-copies.js";
import type { BrokerSession } from "../../queue/session.js";
import { type Letter, type Source, whyIncomplete } from "../../queue/source.js";
import type { Destination, ReplayTo } from "./destination.js";
import type { RateLimiter } from "./rate-limiter.js";
import { keyOf, type ReplayCounts, type SkipReason, type Tally } from "./report.js";
import { type RoutedMessage, routeMessage } from "./routed-message.js";
import { INTERRUPTED, Target, type TargetContext } from "./target.js";
import { checkTarget } from "./target-check.js";

export interface ReplayProgress {
  done: number;
  total: number;
  /** The queue that has no room just now. */
  waitingFor?: string;
  /** What is counted, where it is not messages. */
  detail?: string;
}

export interface PassOptions {
  /** The replay's id, which every copy carries. */
  id: string;
  /** The queue that `source` reads, if it reads one. */
  queue: string | null;
  to: ReplayTo;
  limit: number;
  /** Asked once for each message, in order. What it turns down is not counted. */
  select(letter: Letter): boolean;
  /** Why a selected message that could go must not. */
  holdBack?(letter: Letter): SkipReason | undefined;
  /** Makes it a dry run: it is told of each message that would be sent. */
  onWouldSend?(letter: Letter, destination: Destination): void;
  /** Told of each selected message that stays. */
  onStay?(letter: Letter, stay: SkipReason): void;
  /** Told of each message whose copy is safe, as it is counted. */
  onReplayed?(letter: Letter): void;
  /** More headers for a message's copy. */
  marksFor?(letter: Letter): Record<string, string | undefined>;
  /** What an interruption or an outage leaves is not counted, since a later pass will take it. */
  isResumable?: boolean;
  /** Reads the next batch while one is on its way, unless something has to wait. */
  readsAhead?: boolean;
  kept?: KeptCopies;
  brake?: RateLimiter;
  roomTimeoutMs: number;
  allowKeyChange: boolean;
  editBody: boolean;
  signal?: AbortSignal;
  onProgress?(progress: ReplayProgress): void;
}

/** At the slowest pace that is not given up, this many messages still go within the broker's consumer timeout. */
const PACED_BATCH = 100;
const DRY_RUN: SkipReason = { reason: "dry-run", detail: "It would be replayed." };

/** Takes each message of a source to its target, or leaves it, and counts the outcome in `tally`. */
export class ReplayPass {
  readonly #inspector: Inspector;
  readonly #source: Source;
  readonly #tally: Tally;
  readonly #options: PassOptions;
  readonly #run: TargetContext;
  readonly #targets = new Map<string, Target>();
  readonly #staying: Letter[] = [];
  /** What earlier passes had put in the tally. */
  readonly #before: ReplayCounts;
  #sending: Promise<PromiseSettledResult<void>[]> = Promise.resolve([]);
  #selected = 0;
  #sent = 0;
  #read = 0;

  constructor(session: BrokerSession, inspector: Inspector, source: Source, tally: Tally, options: PassOptions) {
    this.#inspector = inspector;
    this.#source = source;
    this.#tally = tally;
    this.#options = options;
    this.#before = { ...tally.counts };
    const { id, signal, roomTimeoutMs, allowKeyChange, marksFor, isResumable, kept } = options;
    this.#run = {
      id,
      session,
      signal,
      roomTimeoutMs,
      allowKeyChange,
      marksFor,
      isResumable,
      kept,
      replayed: (destination, letter) => {
        tally.replayed(destination);
        options.onReplayed?.(letter);
        this.#showProgress();
      },
      stayed: (letter, stay, destination) => this.#stay(letter, stay, destination),
      waiting: ({ queue }) => this.#showProgress(queue ?? undefined),
    };
  }

  /** Closes the source. Gives the reason why the pass ended early, or `null`. */
  async run(): Promise<string | null> {
    const { signal, limit, brake, isResumable } = this.#options;
    const { total } = this.#source;
    let braked: string | undefined;
    let isExhausted = false;
    try {
      this.#showProgress();
      while (this.#selected < limit && this.#read < total && !signal?.aborted) {
        const replayed = this.#tally.counts.replayed - this.#before.replayed;
        braked = await brake?.before({ total, sent: this.#sent, replayed }, signal);
        if (braked || signal?.aborted) break;
        // Batches grow with the number passed over, or a filter with a small limit would read one message at a time.
        const wanted = Math.max(limit - this.#selected, this.#read - this.#selected);
        const batch = await this.#source.next(
          Math.min(wanted, this.#isPaced ? PACED_BATCH : wanted, brake?.batch ?? wanted),
        );
        isExhausted = batch.length === 0 && !signal?.aborted && this.#source.shortfall === undefined;
        if (batch.length === 0) break;
        const loads = await this.#sort(batch);
        await this.#finishSending();
        this.#sending = Promise.allSettled([...loads].map(([target, parcels]) => target.send(parcels)));
        if (!this.#options.readsAhead || brake || this.#isPaced) await this.#finishSending();
      }
      await this.#finishSending();
    } catch (error) {
      if (!signal?.aborted || error !== signal.reason) throw error;
    } finally {
      // Every send has to end before the source may close, also when one of them fails.
      await this.#sending;
      for (const target of this.#targets.values()) target.close();
      await this.#source.close();
    }
    this.#run.session.checkConnected();
    const unsettled = this.#selected - this.#settled;
    if (unsettled > 0 && !isResumable) this.#tally.skipped(INTERRUPTED, undefined, unsettled);
    this.#showProgress();
    if (this.#selected >= limit || isExhausted) return null;
    return braked ?? whyIncomplete(this.#source, this.#read);
  }

  get #settled(): number {
    return this.#tally.counts.selected - this.#before.selected;
  }

  get #isPaced(): boolean {
    return !this.#options.onWouldSend && [...this.#targets.values()].some(({ isSlow }) => isSlow);
  }

  /** Gives what each target is to get, and leaves the rest. */
  async #sort(batch: readonly Letter[]): Promise<Map<Target, RoutedMessage[]>> {
    const { select, limit, to, queue: source, onWouldSend, editBody } = this.#options;
    const around = {
      source,
      to,
      inspect: (queue: string) => this.#inspector.queue(queue),
      counts: (queue: string) => this.#inspector.counts(queue),
    };
    const loads = new Map<Target, RoutedMessage[]>();
    for (const letter of batch) {
      this.#read++;
      if (this.#selected >= limit || !select(letter)) {
        this.#staying.push(letter);
        continue;
      }
      this.#selected++;
      const parcel = await routeMessage(letter, around, editBody);
      if ("reason" in parcel) {
        this.#stay(letter, parcel);
        continue;
      }
      const target = await this.#targetFor(parcel.destination);
      const obstacle = target.obstacleFor(parcel) ?? this.#options.holdBack?.(letter);
      if (!obstacle) this.#tally.resets.add(letter, parcel.resets);
      if (!obstacle) onWouldSend?.(letter, parcel.destination);
      if (!obstacle) this.#sent++;
      if (obstacle || onWouldSend) this.#stay(letter, obstacle ?? DRY_RUN, parcel.destination);
      else if (!loads.get(target)?.push(parcel)) loads.set(target, [parcel]);
    }
    // A message near its delivery limit must not wait in our hands while a target has no room.
    await this.#source.leave(this.#staying.splice(0));
    return loads;
  }

  async #finishSending(): Promise<void> {
    for (const send of await this.#sending) if (send.status === "rejected") throw send.reason;
    await this.#source.leave(this.#staying.splice(0));
    this.#showProgress();
  }

  async #targetFor(destination: Destination): Promise<Target> {
    const key = keyOf(destination);
    const target =
      this.#targets.get(key) ??
      new Target(this.#run, destination, await checkTarget(this.#run.session, this.#inspector, destination));
    this.#targets.set(key, target);
    return target;
  }

  #stay(letter: Letter, stay: SkipReason, destination?: Destination): void {
    this.#staying.push(letter);
    if (stay !== DRY_RUN) this.#tally.resets.withdraw(letter);
    if (this.#options.isResumable && (stay === INTERRUPTED || this.#run.session.isLost)) return;
    this.#tally.skipped(stay, destination);
    this.#options.onStay?.(letter, stay);
  }

  #showProgress(waitingFor?: string): void {
    const { limit, onProgress } = this.#options;
    const settled = this.#settled;
    const { total } = this.#source;
    const done = limit < total ? settled : settled + this.#read - this.#selected;
    onProgress?.({ done, total: Math.min(limit, total), waitingFor });
  }
}
