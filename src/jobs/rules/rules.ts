import { setImmediate } from "node:timers/promises";
import { type Place, rowId, type StoredLetter } from "../../archive/letter.js";
import {
  changeRuleState,
  countRetriedArrivals,
  oldestNotRetrying,
  type RetryingGroup,
  readRuleLetters,
  readRuleState,
  retryingGroups,
} from "../../archive/rules.js";
import { authorize, authorizeChange, type Caller, maySee, redactorOn } from "../../auth/caller.js";
import { LazaretError } from "../../errors.js";
import { assignNext, candidatesAfter, withAttempts } from "./assign.js";
import { logRule } from "./back-off.js";
import { nextTry, placesOf, type ReplayRule, type RulesContext, rulesAt } from "./rule.js";

// Times are epoch milliseconds.

/** A rule as its callers see it. Its `where` has been through the caller's redactor. */
export interface RuleStatus extends ReplayRule {
  state: "active" | "paused" | "backing-off";
  /** Since when it is paused or backing off. `null` while it is active. */
  since: number | null;
  /** The job that it is running. */
  jobId: string | null;
  counts: {
    /** The letters that it will still retry. */
    waiting: number;
    /** All the replays that it has sent. */
    retried: number;
    /** Those that stayed away for `recoveredAfter`. A later death takes one off again. */
    recovered: number;
    /** The letters that it has left for a person after their last attempt. */
    givenUp: number;
  };
}

/** What a rule has done with one letter's message. */
export interface LetterRetry {
  rule: string;
  /** `replayed`: the rule has sent this letter. `left`: a person or a change of the config took it from the rule. */
  status: "waiting" | "replayed" | "given-up" | "left";
  /** Used so far, through all of the message's deaths. */
  attempts: number;
  maxAttempts: number;
  /** Only while `waiting`. It is the earliest time: a rate, a pause or backing off makes it later. */
  nextTryAt: number | null;
  ruleState: RuleStatus["state"];
}

/** The open letters that a rule selects, and that no earlier rule does. */
export interface RuleDryRun {
  /** Their delay is over, so an active rule takes them now. */
  due: number;
  /** Their delay is not over yet. */
  later: number;
  /** They have no attempt left. */
  exhausted: number;
  /** How many open letters were tested. */
  scanned: number;
  /** False if the signal ended it early. The counts are then lower bounds. */
  isComplete: boolean;
  /** The first 20 that are due. */
  sample: { id: string; queue: string; attempts: number }[];
}

/** What alerts leave out of one queue. */
export interface Retrying extends Place {
  /** Its letters that a rule will still retry, or is replaying now. */
  count: number;
  /** The same by the id of the failure group, unmasked. */
  groups: Map<string, number>;
  /** The earliest failure time among its other letters that are not closed, or `null` if there are none. */
  oldestOtherAt: number | null;
}

const SAMPLE = 20;
/** Bounds how long a question waits for new letters to be tested. Those that are not tested count as not retried. */
const CATCH_UP_PAGES = 20;

/** The config's replay rules, for routes, metrics and alerts. A rule that the caller may not see is NOT_FOUND. */
export class ReplayRules {
  readonly context: RulesContext;

  constructor(context: RulesContext) {
    this.context = context;
  }

  /** In the order of the config. */
  list(caller: Caller): Promise<RuleStatus[]> {
    return Promise.all(
      this.context.rules.filter((rule) => maySeeRule(caller, rule)).map(({ name }) => this.get(caller, name)),
    );
  }

  async get(caller: Caller, name: string): Promise<RuleStatus> {
    const rule = this.#find(caller, name);
    const { db } = this.context.archive;
    const { job_id, retried, recovered, given_up } = await readRuleState(db, rule);
    const waiting = total(await retryingGroups(db, rule, ["open", "replaying"]));
    return {
      ...rule,
      where:
        rule.where &&
        placesOf([rule]).reduce((text, place) => redactorOn(caller, place)?.quote(text) ?? text, rule.where),
      ...(await this.#stateOf(rule)),
      jobId: job_id === null ? null : String(job_id),
      counts: { waiting, retried, recovered, givenUp: given_up },
    };
  }

  /** For operators, and logged as `rule-paused`. Its job is cancelled just after. Pausing twice changes nothing. */
  pause(caller: Caller, name: string): Promise<RuleStatus> {
    return this.#setPaused(caller, name, true);
  }

  /** For operators, and logged as `rule-resumed`. A rule that was backing off goes on probing. */
  resume(caller: Caller, name: string): Promise<RuleStatus> {
    return this.#setPaused(caller, name, false);
  }

  /** `null` for a letter that no rule owns. Get the letter from `Operations.letter`, which checks the caller. */
  async ofLetter(letter: Pick<StoredLetter, "id" | "state" | keyof Place>): Promise<LetterRetry | null> {
    const id = rowId(letter.id);
    const row = (await readRuleLetters(this.context.archive.db, [id])).get(id);
    const rule = rulesAt(this.context.rules, letter).find(({ name }) => name === row?.rule);
    if (!row || !rule) return null;
    let status: LetterRetry["status"] = "replayed";
    if (row.status === "given-up" || row.status === "left") status = row.status;
    else if (row.status === "waiting" || row.status === "sending") {
      if (letter.state === "open" || letter.state === "replaying") status = "waiting";
      else if (row.status === "waiting" || letter.state === "discarded") status = "left";
    }
    return {
      rule: rule.name,
      status,
      attempts: row.attempts - Number(row.status === "sending" && status !== "replayed"),
      maxAttempts: rule.delays.length,
      nextTryAt: status === "waiting" ? row.due_at : null,
      ruleState: (await this.#stateOf(rule)).state,
    };
  }

  /** Reads the open letters of the rule's queues until `signal` aborts, and changes nothing. */
  async dryRun(caller: Caller, name: string, signal?: AbortSignal): Promise<RuleDryRun> {
    const rule = this.#find(caller, name);
    const now = Date.now();
    const result: RuleDryRun = { due: 0, later: 0, exhausted: 0, scanned: 0, isComplete: true, sample: [] };
    for (const place of placesOf([rule])) {
      for (let after: number | null = 0; after !== null; await setImmediate()) {
        if (signal?.aborted) return { ...result, isComplete: false };
        const { candidates, last } = await candidatesAfter(this.context, place, after);
        const open = candidates.filter(({ letter }) => letter.state === "open");
        result.scanned += open.length;
        const owned = open.filter(({ owner }) => owner === rule);
        for (const { letter, attempts, row } of await withAttempts(this.context.archive.db, owned)) {
          if (row?.status === "left") continue;
          const isScheduled = row?.status === "waiting" || row?.status === "sending";
          const dueAt = isScheduled ? row.due_at : nextTry(rule, attempts, letter.archivedAt);
          const kind = dueAt === null ? "exhausted" : dueAt > now ? "later" : "due";
          result[kind]++;
          if (kind === "due" && result.sample.length < SAMPLE)
            result.sample.push({ id: letter.id, queue: letter.queue, attempts });
        }
        after = last;
      }
    }
    return result;
  }

  /**
   * For alerts: one entry for each queue of a rule. It first tests the letters that have just arrived, so call it after
   * reading the totals that it is subtracted from, and keep the difference from going below 0. A rule that has been
   * paused or backing off for longer than its `alertAfter` counts as retrying nothing.
   */
  async retrying(vhost: string, now = Date.now()): Promise<Retrying[]> {
    const { db } = this.context.archive;
    const places = placesOf(this.context.rules).filter((place) => place.vhost === vhost);
    for (const place of places) await this.#catchUp(place);
    const rules = await this.#trusted(vhost, now);
    const found = (await Promise.all(rules.map((rule) => retryingGroups(db, rule, ["open", "replaying"])))).flat();
    return Promise.all(
      places.map(async (place) => {
        const here = found.filter(({ queue }) => queue === place.queue);
        const groups = new Map<string, number>();
        for (const { group, count } of here) groups.set(group, (groups.get(group) ?? 0) + count);
        const names = rulesAt(rules, place).map(({ name }) => name);
        return { ...place, count: total(here), groups, oldestOtherAt: await oldestNotRetrying(db, place, names) };
      }),
    );
  }

  /** For the rate alert: how many of a queue's arrivals since a time a rule has retried or will. Call `retrying` first. */
  async retriedArrivals(place: Place, since: number, now = Date.now()): Promise<number> {
    const names = rulesAt(await this.#trusted(place.vhost, now), place).map(({ name }) => name);
    return countRetriedArrivals(this.context.archive.db, place, names, since);
  }

  async #catchUp(place: Place): Promise<void> {
    for (let page = 0; page < CATCH_UP_PAGES && (await assignNext(this.context, place, false)); page++)
      await setImmediate();
  }

  /** The rules whose letters alerts leave out. */
  async #trusted(vhost: string, now: number): Promise<ReplayRule[]> {
    const trusted: ReplayRule[] = [];
    for (const rule of this.context.rules.filter((each) => each.vhost === vhost)) {
      const { paused_at, backing_off_at } = await readRuleState(this.context.archive.db, rule);
      if (now - Math.min(paused_at ?? now, backing_off_at ?? now) <= rule.alertAfter) trusted.push(rule);
    }
    return trusted;
  }

  async #stateOf(rule: ReplayRule): Promise<Pick<RuleStatus, "state" | "since">> {
    const { paused_at, backing_off_at } = await readRuleState(this.context.archive.db, rule);
    if (paused_at !== null) return { state: "paused", since: paused_at };
    return { state: backing_off_at === null ? "active" : "backing-off", since: backing_off_at };
  }

  async #setPaused(caller: Caller, name: string, isPaused: boolean): Promise<RuleStatus> {
    const rule = this.#find(caller, name);
    for (const place of placesOf([rule])) authorize(caller, "operator", place);
    if (!isPaused) for (const place of placesOf([rule])) authorizeChange(caller, place);
    await this.context.archive.write((trx) =>
      changeRuleState(trx, rule, async (state) => {
        if ((state.paused_at !== null) === isPaused) return;
        state.paused_at = isPaused ? Date.now() : null;
        await logRule(trx, rule, isPaused ? "rule-paused" : "rule-resumed", caller);
      }),
    );
    return this.get(caller, name);
  }

  #find(caller: Caller, name: string): ReplayRule {
    const rule = this.context.rules.find((each) => each.name === name && maySeeRule(caller, each));
    if (rule) return rule;
    throw new LazaretError("NOT_FOUND", `There is no replay rule ${JSON.stringify(name.slice(0, 64))} in the config.`);
  }
}

/** A rule's counts and its state are of all its queues together, so it takes a role on each. */
function maySeeRule(caller: Caller, rule: ReplayRule): boolean {
  return placesOf([rule]).every((place) => maySee(caller, place));
}

function total(groups: readonly RetryingGroup[]): number {
  return groups.reduce((sum, { count }) => sum + count, 0);
}
