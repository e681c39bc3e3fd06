import { randomUUID } from "node:crypto";
import { matchesPattern } from "../name-pattern.js";
import { type Alert, type AlertSubject, isPending } from "./alert.js";
import { type AlertsConfig, RULE_NAMES, type RuleName, type RulesConfig } from "./config.js";
import { RULES } from "./rules/list.js";
import type { AlertFinding, AlertInput, AlertRule } from "./rules/rule.js";

/** One rule's state for one vhost, or for the alerts that have no vhost. Each map is keyed by subject. */
interface VhostState {
  /** Since when the condition has held, before the alert starts. */
  pending: Map<string, number>;
  firing: Map<string, Alert>;
  /** Since when the condition has been seen to be over. */
  clear: Map<string, number>;
  /** The latest finding that was not a lesser one, while the subject is pending or firing. */
  worst: Map<string, AlertFinding>;
}

interface RuleState {
  byVhost: Map<string | null, VhostState>;
  /** When its latest single alerts started. */
  sent: number[];
  storm: Alert | undefined;
  folded: number;
}

/** Decides when alerts start and end. It does no I/O, and its only clock is the time of each snapshot. */
export class Tracker {
  readonly #config: AlertsConfig;
  readonly #rules = new Map<RuleName, RuleState>();

  constructor(config: AlertsConfig) {
    this.#config = config;
  }

  get firing(): Alert[] {
    return [...this.#rules.values()].flatMap(({ storm, byVhost }) => [
      ...(storm ? [storm] : []),
      ...[...byVhost.values()].flatMap(({ firing }) => [...firing.values()]),
    ]);
  }

  /** Takes over the alerts of an earlier run. Ends, and returns, those that the config no longer asks for. */
  restore(alerts: readonly Alert[], vhosts: readonly string[], now: number): Alert[] {
    const ended: Alert[] = [];
    for (const alert of alerts) {
      const rule = RULE_NAMES.find((name) => name === alert.rule);
      if (rule && alert.kind === "single") this.#stateOf(rule).sent.push(alert.startedAt);
      if (alert.endedAt !== null) continue;
      const watched =
        rule && covers(this.#config, rule, alert) && (alert.vhost === null || vhosts.includes(alert.vhost));
      if (watched && this.#adopt(rule, alert)) continue;
      alert.endedAt = now;
      ended.push(alert);
    }
    return ended;
  }

  /** Applies these rules to one poll, and returns the alerts that start or end. */
  step(input: AlertInput, rules: readonly RuleName[] = RULE_NAMES): Alert[] {
    return rules
      .filter((rule) => this.#config.rules[rule].enabled)
      .flatMap((rule) => [...this.#evaluate(rule, input), ...this.#followStorm(rule, input.snapshot.at)]);
  }

  #evaluate<Name extends RuleName>(name: Name, input: AlertInput): Alert[] {
    const { at, vhost } = input.snapshot;
    const rule: AlertRule<RulesConfig[Name]> = RULES[name];
    const settings: RulesConfig[Name] = this.#config.rules[name];
    const findings = rule.find(input, settings).filter((finding) => covers(this.#config, name, finding));
    const changed: Alert[] = [];
    for (const place of [vhost, null]) {
      const { pending, firing, clear, worst } = this.#vhostStateOf(name, place);
      const found = new Map(findings.filter((f) => f.vhost === place).map((finding) => [keyOf(finding), finding]));
      for (const key of pending.keys()) if (!found.has(key)) pending.delete(key);
      for (const key of worst.keys()) if (!pending.has(key) && !firing.has(key)) worst.delete(key);
      for (const [key, finding] of found) if (!finding.lesser) worst.set(key, finding);
      for (const [key, alert] of firing) {
        const finding = found.get(key);
        const text = finding ?? worst.get(key);
        if (text) this.#refresh(alert, text);
        if (finding || !rule.canObserve(input, alert, settings)) clear.delete(key);
        else if (hasLasted(clear, key, at, this.#config.resolveAfter)) {
          firing.delete(key);
          alert.endedAt = at;
          if (alert.kind === "folded") this.#stateOf(name).folded--;
          changed.push(alert);
        }
      }
      for (const [key, finding] of found) {
        const wait = Math.max(settings.for, finding.early ? 1 : 0);
        if (firing.has(key) || !hasLasted(pending, key, at, wait)) continue;
        const fits = this.#hasRoom(name, at);
        if (fits) this.#stateOf(name).sent.push(at);
        const alert = this.#create(name, fits ? "single" : "folded", finding, at);
        this.#adopt(name, alert);
        changed.push(alert);
      }
    }
    return changed;
  }

  /**
   * Starts, updates or ends a rule's storm alert. It stays open after its folded alerts have ended, until a single
   * alert may be sent again. Otherwise a flapping queue would keep restarting it.
   */
  #followStorm(name: RuleName, at: number): Alert[] {
    const state = this.#stateOf(name);
    const { storm, folded } = state;
    if (folded > 0) {
      const summary = `Too many alerts to send one by one: ${folded.toLocaleString("en-US")} more for ${RULES[name].about}`;
      const finding = { vhost: null, queue: null, group: null, summary, advice: "The console lists them all." };
      if (storm) this.#refresh(storm, finding);
      state.storm ??= this.#create(name, "storm", finding, at);
      return storm ? [] : [state.storm];
    }
    if (!storm || !(this.#hasRoom(name, at) || this.#config.storm.max === 0)) return [];
    state.storm = undefined;
    storm.endedAt = at;
    return [storm];
  }

  #hasRoom(name: RuleName, at: number): boolean {
    const state = this.#stateOf(name);
    const { max, within } = this.#config.storm;
    state.sent = state.sent.filter((time) => time > at - within);
    return state.sent.length < max;
  }

  #create(rule: RuleName, kind: Alert["kind"], finding: AlertFinding, at: number): Alert {
    const { vhost, queue, group, summary, failure } = finding;
    return {
      id: randomUUID(),
      rule,
      kind,
      vhost,
      queue,
      group,
      summary,
      severity: this.#config.rules[rule].severity,
      advice: finding.advice ?? RULES[rule].advice,
      failure: failure ?? null,
      startedAt: at,
      endedAt: null,
      deliveries: [],
    };
  }

  /** Updates an alert's text, except while a delivery is pending, so that every attempt sends the same. */
  #refresh(alert: Alert, { summary, failure, advice }: AlertFinding): void {
    if (isPending(alert)) return;
    alert.summary = summary;
    if (advice) alert.advice = advice;
    if (failure) alert.failure = failure;
  }

  /** Records `alert` as firing. Returns false if another alert already fires for the same subject. */
  #adopt(rule: RuleName, alert: Alert): boolean {
    const state = this.#stateOf(rule);
    if (alert.kind === "storm") {
      state.storm ??= alert;
      return state.storm === alert;
    }
    const { firing } = this.#vhostStateOf(rule, alert.vhost);
    if (firing.has(keyOf(alert))) return false;
    firing.set(keyOf(alert), alert);
    if (alert.kind === "folded") state.folded++;
    return true;
  }

  #stateOf(rule: RuleName): RuleState {
    const state = this.#rules.get(rule) ?? { byVhost: new Map(), sent: [], storm: undefined, folded: 0 };
    this.#rules.set(rule, state);
    return state;
  }

  #vhostStateOf(rule: RuleName, vhost: string | null): VhostState {
    const { byVhost } = this.#stateOf(rule);
    const state = byVhost.get(vhost) ?? { pending: new Map(), firing: new Map(), clear: new Map(), worst: new Map() };
    byVhost.set(vhost, state);
    return state;
  }
}

function keyOf({ queue, group }: AlertSubject): string {
  return JSON.stringify([queue, group]);
}

/** Notes in `since` when a state was first seen, and forgets it again once it has lasted for `ms`. */
function hasLasted(since: Map<string, number>, key: string, at: number, ms: number): boolean {
  const first = since.get(key) ?? at;
  const lasted = at - first >= ms;
  if (lasted) since.delete(key);
  else since.set(key, first);
  return lasted;
}

/** Whether the config enables this rule for this subject. */
export function covers({ rules, ignore }: AlertsConfig, rule: RuleName, { queue }: AlertSubject): boolean {
  const settings = rules[rule];
  if (!settings.enabled || queue === null || !("queues" in settings)) return settings.enabled;
  const among = (patterns: string[]): boolean => patterns.some((pattern) => matchesPattern(pattern, queue));
  return among(settings.queues) && !among(settings.ignore) && !among(ignore);
}
