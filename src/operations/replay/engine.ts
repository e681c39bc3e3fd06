import { formatDuration } from "../../duration.js";
import { Examined } from "../../message/examined.js";
import { HEADER } from "../../message/headers.js";
import { KeptCopies } from "../../queue/kept-copies.js";
import type { BrokerSession } from "../../queue/session.js";
import type { Letter } from "../../queue/source.js";
import type { Selection } from "../filter/filter.js";
import { compileGroupBy, type GroupValue } from "../filter/group-by.js";
import { planning } from "../plan.js";
import type { Controls, Filter, SelectResult } from "../select.js";
import type { DeadLetter, Readable, Store } from "../store/store.js";
import { type Canary, CanaryPicker, canaryReport, groupIdOf, planGroupOf } from "./canaries.js";
import { CanaryMonitor } from "./canary-monitor.js";
import {
  type Claim,
  type Journal,
  type PendingItem,
  type ReplayPreview,
  type ReplayState,
  reportOf,
} from "./journal.js";
import { type PassOptions, ReplayPass } from "./pass.js";
import { RateLimiter } from "./rate-limiter.js";
import { type CanaryReport, type ReplayReport, type SkipReason, Tally } from "./report.js";
import type { ReplayOptions } from "./request.js";
import { Router } from "./route.js";
import { deathsInQueue, type SecondDeaths } from "./second-deaths.js";
import { type Judgement, passes } from "./verdict.js";

export interface ReplayControls extends Controls {
  /** Once when the canaries have been sent, and once with their verdicts. */
  onCanaries?(canaries: readonly CanaryReport[]): void;
}

type EngineOptions = ReplayOptions & { selection?: Pick<Selection, "deadlineMs"> };

/** What a pass over planned messages does beside sending them. */
interface ItemHooks {
  onTaken?(item: PendingItem): void;
  holdBack?(item: PendingItem): SkipReason | undefined;
  marksFor?(item: PendingItem): Record<string, string | undefined>;
  onOutcome?(item: PendingItem, why?: SkipReason): void;
}

const NO_CANARY: SkipReason = {
  reason: "canary",
  detail: "None of its group could be sent when the plan was made, so the group has no canary. Plan again.",
};

/** Plans and runs a replay from any store, for as long as one session lasts. The journal records how far it has come. */
export class ReplayEngine {
  readonly session: BrokerSession;
  readonly #store: Store;
  readonly #options: EngineOptions;
  readonly #journal: Journal;
  readonly #controls: ReplayControls;
  readonly #deaths: SecondDeaths;
  /** The archive keeps a replayed letter anyway. */
  readonly #kept: KeptCopies | undefined;

  constructor(
    session: BrokerSession,
    store: Store,
    options: EngineOptions,
    journal: Journal,
    controls: ReplayControls,
  ) {
    this.session = session;
    this.#store = store;
    this.#options = options;
    this.#journal = journal;
    this.#controls = controls;
    const { signal } = controls;
    this.#deaths = journal.secondDeaths?.(session, store, signal) ?? deathsInQueue(session, store, signal);
    this.#kept = store.kind === "queue" ? new KeptCopies(session, store.queue, "replay") : undefined;
  }

  /** A dry run, which adds the selected messages to the journal. It sends nothing and holds nothing afterwards. */
  async plan(filter: Filter): Promise<ReplayState & { plan: ReplayPreview }> {
    const { canary, canaryWaitMs, groupBy: source, selection } = this.#options;
    const groupBy = source === undefined ? undefined : await compileGroupBy(source, selection?.deadlineMs);
    const picker = new CanaryPicker();
    /** The messages that are in the plan and have no outcome yet. */
    const planned = new Map<Letter, { position: number; value: GroupValue | undefined; examined: Examined }>();
    const tally = new Tally(true);
    let sendable = 0;
    const adding = planning(filter, (item, letter, examined) => {
      const value = groupBy?.of(examined);
      const groupId = planGroupOf(item.groupId, value);
      this.#journal.add({ ...item, groupId });
      picker.count(groupId);
      planned.set(letter, { position: item.position, value, examined });
    });
    const bulk = this.#journal.bulkPlanner?.(this.#store, ({ groupId, why, destination }, count) => {
      picker.count(groupId, count);
      tally.skipped(why, destination, count);
      if (why.reason === "dry-run") sendable += count;
    });
    const result = await this.#pass(bulk ?? this.#store, adding, {
      onOutcome(letter: DeadLetter, why, destination) {
        const examined = bulk && planned.get(letter)?.examined;
        if (examined && why) bulk.learn(examined, letter.id, { groupId: examined.group.id, why, destination });
        planned.delete(letter);
      },
      tally,
      limiter: undefined,
      isResumable: false,
      onWouldSend({ letter, examined }, destination) {
        sendable++;
        const { position = 0, value } = planned.get(letter) ?? {};
        picker.offer(examined, destination, position, value);
      },
    });
    const canaries = await picker.canaries(this.session.inspector, canaryWaitMs);
    // The archive is always read to its end: what is missing from it is no longer open.
    const stopped = this.#store.kind === "archive" ? null : result.stopped;
    result.warnings.push(...(groupBy?.conclude(stopped === null) ?? []));
    const missing = this.#store.kind === "archive" ? new Set(filter.range?.ids).size : (filter.range?.ids?.length ?? 0);
    if (missing > result.selected) {
      const why = `not open in "${this.#store.queue}" or left out by another condition`;
      result.warnings.unshift(`Named, but ${why}: ${missing - result.selected}.`);
    }
    const report = this.#report(tally, (canary && canaries) || [], { ...result, stopped }, true);
    return { plan: { report, sendable, canaries: canaries?.map(canaryReport) ?? null }, canaries: canaries ?? [] };
  }

  /** Replays what the filter selects as it is read, with no plan and no canaries. */
  async stream(filter: Filter): Promise<ReplayReport> {
    return this.#report(this.#journal.tally, [], await this.#pass(this.#store, filter, {}), false);
  }

  /** Sends the planned messages that have no outcome yet. Gives the reason why it ended early, or `null`. */
  async run(): Promise<string | null> {
    const { state, tally } = this.#journal;
    const { canary } = this.#options;
    const canaries = canary ? state.canaries : [];
    let stopped: string | null = null;
    if (canaries.some(({ verdict }) => verdict === null) && !this.#isAborted) stopped = await this.#judge(canaries);

    const failed = canaries.filter(({ verdict }) => verdict === null || !passes(verdict));
    const failedGroups = new Set(failed.map(groupIdOf));
    const judgedGroups = new Set(canaries.map(groupIdOf));
    const unsettled = (state.plan?.report.selected ?? 0) - tally.counts.selected;
    const count = failed.reduce((rest, { pending }) => rest - pending, unsettled);
    if (count <= 0 || this.#isAborted) return stopped;
    return this.#sendPlanned(
      { count, wants: failed.length > 0 ? (item) => !failedGroups.has(item.groupId) : undefined },
      { holdBack: (item) => (canary && !judgedGroups.has(item.groupId) ? NO_CANARY : undefined) },
    );
  }

  /** Never fails. */
  async close(): Promise<void> {
    await this.#kept?.close();
  }

  get #isAborted(): boolean {
    return this.#controls.signal?.aborted === true;
  }

  /**
   * Sends the canaries that have not gone, and waits for those without a verdict. A wait that was cut off begins again
   * in full: while the broker was away, a canary's retries were too.
   */
  async #judge(canaries: readonly Canary[]): Promise<string | null> {
    const { replayId, resumableSince: since } = this.#journal;
    const { signal, onCanaries, onProgress } = this.#controls;
    const monitor = await CanaryMonitor.open(this.session, since && { id: replayId, since });
    try {
      const unsent = canaries.filter(({ sentAt, verdict }) => sentAt === null && verdict === null);
      const stopped = unsent.length > 0 ? await this.#sendCanaries(unsent, monitor.replyQueue) : null;
      if (this.#isAborted) return stopped;
      const sent = canaries.filter(({ verdict }) => verdict === null);
      if (sent.length > 0) onCanaries?.(sent.map(canaryReport));
      if (typeof this.#options.to === "object") {
        const seen = `it returns to "${this.#store.queue}", or a Lazaret consumer reports it`;
        this.session.warnings.add(`A canary's second death is seen only if ${seen}.`);
      }
      const judgements = await monitor.judge(sent, this.#deaths, {
        signal,
        onWait(waiting, remainingMs) {
          const detail = `canaries judged; ${formatDuration(Math.ceil(remainingMs / 1000) * 1000)} to wait`;
          onProgress?.({ done: sent.length - waiting, total: sent.length, detail });
        },
        onStatus(id, status) {
          const deadline = "remainingMs" in status ? Math.round(Date.now() + status.remainingMs) : null;
          Object.assign(sent.find((each) => each.id === id) ?? {}, "verdict" in status ? status : {}, { deadline });
        },
      });
      for (const [index, each] of sent.entries()) Object.assign(each, judgements[index], { deadline: null });
      await this.#journal.save?.();
      if (this.#isAborted) return stopped;
      onCanaries?.(canaries.map(canaryReport));
      await monitor.conclude();
      return stopped;
    } finally {
      await monitor.close();
    }
  }

  /** Where the planned message has gone, the next one of its group goes in its place. */
  async #sendCanaries(canaries: readonly Canary[], replyQueue: string | undefined): Promise<string | null> {
    const byGroup = new Map(canaries.map((canary) => [groupIdOf(canary), canary]));
    const awaited = new Map(byGroup);
    const wants = (item: PendingItem): boolean =>
      item.position >= (awaited.get(item.groupId)?.position ?? Number.POSITIVE_INFINITY);
    const stopped = await this.#sendPlanned(
      { count: canaries.length, wants, oneAtATime: true },
      {
        onTaken: (item) => awaited.delete(item.groupId),
        marksFor: (item) => ({ [HEADER.canaryId]: byGroup.get(item.groupId)?.id, [HEADER.canaryReply]: replyQueue }),
        onOutcome({ groupId, messageId }, why) {
          const outcome = why?.reason === "interrupted" ? {} : why ? notSent(why.detail) : { sentAt: Date.now() };
          Object.assign(byGroup.get(groupId) ?? {}, { messageId }, outcome);
        },
      },
    );
    if (this.#isAborted) return stopped;
    for (const canary of awaited.values()) Object.assign(canary, notSent(stopped ?? "None of its group is left."));
    return stopped;
  }

  async #sendPlanned(claim: Omit<Claim, "onGone">, hooks: ItemHooks): Promise<string | null> {
    const journal = this.#journal;
    const canaries = new Map(this.#options.canary ? journal.state.canaries.map((each) => [groupIdOf(each), each]) : []);
    const settle = (item: PendingItem, why?: SkipReason): void => {
      const canary = canaries.size > 0 ? canaries.get(item.groupId) : undefined;
      if (canary) canary.pending--;
      journal.settle?.(item, why);
    };
    const pending = await journal.pending(this.#store, { ...claim, onGone: settle }, this.#controls.signal);
    const items = new WeakMap<Letter, PendingItem>();
    const itemOf = (letter: Letter): PendingItem => items.get(letter) as PendingItem;
    const filter: Filter = {
      limit: claim.count,
      match: (letter) => {
        const examined = new Examined(letter, this.#store.queue, this.#store.formats);
        const item = pending.take(letter, examined);
        if (!item) return undefined;
        items.set(letter, item);
        hooks.onTaken?.(item);
        return examined;
      },
    };
    const { stopped } = await this.#pass(pending.store, filter, {
      holdBack: (letter) => hooks.holdBack?.(itemOf(letter)),
      marksFor: (letter: DeadLetter) => ({
        ...(letter.stored && { [HEADER.archiveId]: letter.stored.mark }),
        ...hooks.marksFor?.(itemOf(letter)),
      }),
      onOutcome(letter, why) {
        settle(itemOf(letter), why);
        hooks.onOutcome?.(itemOf(letter), why);
      },
    });
    await journal.save?.();
    return stopped;
  }

  #pass(store: Readable, filter: Filter, more: Partial<PassOptions>): Promise<SelectResult> {
    const { session } = this;
    const { replayId, tally, resumableSince } = this.#journal;
    const { to = "failed", editBody = false, allowKeyChange, roomTimeoutMs, rate, maxDeaths } = this.#options;
    const { allowedQueues } = this.#options;
    const router = new Router({ source: this.#store.queue, to, editBody, allowedQueues, inspector: session.inspector });
    const isLimited = rate !== undefined || maxDeaths !== undefined;
    const earlier = resumableSince ? tally.counts.replayed : 0;
    return new ReplayPass<DeadLetter>({
      ...this.#controls,
      id: replayId,
      session,
      tally,
      allowKeyChange,
      roomTimeoutMs,
      route: (selected) => router.route(selected),
      limiter: isLimited ? new RateLimiter(this.#options, this.#deaths, replayId, earlier) : undefined,
      isResumable: resumableSince !== undefined,
      readsAhead: this.#store.kind === "queue",
      kept: this.#kept,
      ...more,
    }).run(store, filter);
  }

  #report(tally: Tally, canaries: readonly Canary[], result: SelectResult, dryRun: boolean): ReplayReport {
    const warnings = [...result.warnings, ...this.session.warnings];
    return reportOf(tally, canaries, { ...result, queue: this.#store.queue, dryRun, warnings });
  }
}

function notSent(why: string): Judgement {
  return { verdict: "not-consumed", detail: `It could not be sent. ${why}` };
}
