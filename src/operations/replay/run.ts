import { randomUUID } from "node:crypto";
import { hasCode, LazaretError } from "../../errors.js";
import { Inspector } from "../../queue/inspector.js";
import { KeptCopies } from "../../queue/kept-copies.js";
import { Scan } from "../../queue/scan.js";
import { type BrokerAccess, BrokerSession } from "../../queue/session.js";
import type { Source } from "../../queue/source.js";
import { type PassOptions, ReplayPass } from "./pass.js";
import { RateLimiter } from "./rate-limiter.js";
import { type CanaryReport, type ReplayReport, Tally } from "./report.js";
import { checkRequest, type ReplayControls, type ReplayRequest } from "./request.js";
import { returnsTo, type SecondDeaths } from "./second-deaths.js";
import { worstOf } from "./verdict.js";

const DEFAULT_ROOM_TIMEOUT_MS = 10_000;

/** What one pass of a run is for. */
export interface PassMode
  extends Pick<PassOptions, "select" | "limit" | "holdBack" | "onWouldSend" | "onStay" | "onReplayed" | "marksFor"> {
  /** Default: the request's queue. */
  source?: Source;
}

export interface RunOptions {
  request: ReplayRequest;
  controls: ReplayControls;
  dryRun: boolean;
  /** Makes it one stretch of a replay that can be taken up again, with that replay's id and its counts so far. */
  resumable?: { id: string; tally: Tally };
  /** Where second deaths turn up. Default: in the request's queue. */
  returnsOf?(session: BrokerSession, inspector: Inspector): SecondDeaths;
}

/** One replay or dry run: its connections, its id and its counts, over one or more passes through a source. */
export class ReplayRun {
  readonly session: BrokerSession;
  readonly inspector: Inspector;
  readonly returns: SecondDeaths;
  readonly tally: Tally;
  readonly request: ReplayRequest;
  readonly controls: ReplayControls;
  readonly canaries: CanaryReport[] = [];
  readonly #kept: KeptCopies;
  readonly #dryRun: boolean;
  readonly #id: string;
  readonly #isResumable: boolean;
  #total: number | undefined;
  #stopped: string | null = null;

  private constructor(session: BrokerSession, broker: BrokerAccess, options: RunOptions) {
    const { request, controls, dryRun, resumable, returnsOf } = options;
    this.session = session;
    this.inspector = new Inspector(session, broker.management);
    this.returns =
      returnsOf?.(session, this.inspector) ?? returnsTo(session, this.inspector, request.queue, controls.signal);
    this.tally = resumable?.tally ?? new Tally(dryRun);
    this.#id = resumable?.id ?? randomUUID();
    this.#isResumable = resumable !== undefined;
    this.request = request;
    this.controls = controls;
    this.#dryRun = dryRun;
    this.#kept = new KeptCopies(session, request.queue, "replay");
  }

  /** Connects, lets `work` make its passes, and gives the report. */
  static start(
    broker: BrokerAccess,
    options: RunOptions,
    work: (run: ReplayRun) => Promise<void>,
  ): Promise<ReplayReport> {
    const { request, resumable } = options;
    checkRequest(request);
    return BrokerSession.run(broker, "lazaret replay", async (session) => {
      const run = new ReplayRun(session, broker, options);
      await work(run)
        .catch((error: unknown) => {
          if (resumable || !hasCode(error, "UNREACHABLE")) throw error;
          throw cutOff(error, `"${request.queue}"`, run.tally.counts.replayed);
        })
        .finally(() => run.#kept.close());
      return run.#report();
    });
  }

  /** Why the last pass ended early, if it did. */
  get stopped(): string | null {
    return this.#stopped;
  }

  async pass(mode: PassMode): Promise<void> {
    const { queue, to = "failed", allowKeyChange = false, editBody = false, rate, maxDeaths } = this.request;
    const { roomTimeoutMs = DEFAULT_ROOM_TIMEOUT_MS } = this.request;
    const { signal, onProgress } = this.controls;
    const id = this.#id;
    const isBraked = !this.#dryRun && (rate !== undefined || maxDeaths !== undefined);
    const isResumable = this.#isResumable;
    const earlier = isResumable ? this.tally.counts.replayed : 0;
    const brake = isBraked ? new RateLimiter({ rate, maxDeaths }, this.returns, id, earlier) : undefined;
    // A slow replay holds nothing that it leaves, so it can outlast the broker's consumer timeout.
    const source =
      mode.source ??
      (await Scan.open(this.session, this.inspector, queue, {
        runId: id,
        signal,
        holdMs: brake && 0,
        checksHeld: true,
      }));
    this.#total ??= source.total;
    const options = { ...mode, id, queue, to, allowKeyChange, editBody, roomTimeoutMs, brake, signal, onProgress };
    const manner = { isResumable, readsAhead: !mode.source, kept: mode.source ? undefined : this.#kept };
    this.#stopped = await new ReplayPass(this.session, this.inspector, source, this.tally, {
      ...options,
      ...manner,
    }).run();
  }

  #report(): ReplayReport {
    const { canaries } = this;
    return {
      ...this.tally.counts,
      canary: worstOf(canaries.flatMap(({ verdict }) => verdict ?? [])),
      canaries,
      queue: this.request.queue,
      dryRun: this.#dryRun,
      total: this.#total ?? 0,
      ...this.tally.details(),
      stopped: this.#stopped,
      warnings: [...this.session.warnings],
    };
  }
}

/** The error of an outage, with where the replay stands. `place` is where its messages come from. */
export function cutOff(error: LazaretError, place: string, replayed: number): LazaretError {
  const state = `${replayed} messages were replayed and the rest are still in ${place}. Some may be in both places.`;
  return new LazaretError("UNREACHABLE", `${error.message}\n${state} Run the replay again to go on.`, { cause: error });
}
