import { randomUUID } from "node:crypto";
import { type Alert, type AlertSubject, isPending } from "./alert.js";
import { type AlertSeverity, type AlertsConfig, RULE_NAMES, type RuleName, type RulesConfig } from "./config.js";
import { audienceOf } from "./routing.js";
import { RULES } from "./rules/list.js";
import type { AlertFinding, AlertInput, AlertRule } from "./rules/rule.js";
import { RuleSettings } from "./settings.js";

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
  /** Keyed by severity and audience, so that a storm folds neither another team's alerts nor more severe ones. */
  storms: Map<string, StormState>;
}

interface StormState {
  severity: AlertSeverity;
  audience: string[];
  /** When its latest single alerts started. */
  sent: number[];
  storm: Alert | undefined;
  folded: number;
}

/** Decides when alerts start and end. It does no I/O, and its only clock is the time of each snapshot. */
export class Tracker {
  readonly #config: AlertsConfig;
  readonly #rules = new Map<RuleName, RuleState>();
  readonly #settings: RuleSettings;
  readonly #isSnoozed: (alert: Alert) => boolean;

  constructor(config: AlertsConfig, isSnoozed: (alert: Alert) => boolean = () => false) {
    this.#config = config;
    this.#settings = new RuleSettings(config);
    this.#isSnoozed = isSnoozed;
  }

  get firing(): Alert[] {
    return [...this.#rules.values()].flatMap(({ storms, byVhost }) => [
      ...[...storms.values()].flatMap(({ storm }) => storm ?? []),
      ...[...byVhost.values()].flatMap(({ firing }) => [...firing.values()]),
    ]);
  }

  /** Takes over the alerts of an earlier run. Ends, and returns, those that the config no longer asks for. */
  restore(alerts: readonly Alert[], vhosts: readonly string[], now: number): Alert[] {
    const ended: Alert[] = [];
    for (const alert of alerts) {
      const rule = RULE_NAMES.find((name) => name === alert.rule);
      if (rule && alert.kind === "single" && !this.#isSnoozed(alert))
        this.#stormOf(rule, alert).sent.push(alert.startedAt);
      if (alert.endedAt !== null) continue;
      const watched =
        rule && this.#settings.watches(rule, alert) && (alert.vhost === null || vhosts.includes(alert.vhost));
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
      .flatMap((rule) => [
        ...this.#evaluate(rule, input),
        ...[...this.#stateOf(rule).storms.values()].flatMap((state) =>
          this.#followStorm(rule, state, input.snapshot.at),
        ),
      ]);
  }

  #evaluate<Name extends RuleName>(name: Name, input: AlertInput): Alert[] {
    const { at, vhost } = input.snapshot;
    const rule: AlertRule<RulesConfig[Name]> = RULES[name];
    const findings = this.#settings
      .all(name)
      .flatMap((settings, index) =>
        rule.find(input, settings).filter((finding) => this.#settings.indexFor(name, finding) === index),
      )
      .filter((finding) => this.#settings.watches(name, finding));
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
        if (finding || !rule.canObserve(input, alert, this.#settings.for(name, alert))) clear.delete(key);
        else if (hasLasted(clear, key, at, this.#config.resolveAfter)) {
          firing.delete(key);
          alert.endedAt = at;
          if (alert.kind === "folded") this.#stormOf(name, alert).folded--;
          changed.push(alert);
        }
      }
      for (const [key, finding] of found) {
        if (firing.has(key)) continue;
        const settings = this.#settings.for(name, finding);
        if (!hasLasted(pending, key, at, Math.max(settings.for, finding.early ? 1 : 0))) continue;
        const alert = this.#create(name, settings.severity, finding, at);
        // A snoozed alert is not sent, so it needs no room and starts no storm.
        if (!this.#isSnoozed(alert)) {
          const state = this.#stormOf(name, alert);
          if (this.#hasRoom(state, at)) state.sent.push(at);
          else alert.kind = "folded";
        }
        this.#adopt(name, alert);
        changed.push(alert);
      }
    }
    return changed;
  }

  /**
   * Starts, updates or ends a storm alert. It stays open after its folded alerts have ended, until a single
   * alert may be sent again. Otherwise a flapping queue would keep restarting it.
   */
  #followStorm(name: RuleName, state: StormState, at: number): Alert[] {
    const { storm, folded, severity, audience } = state;
    if (folded > 0) {
      const summary = `Too many alerts to send one by one: ${folded.toLocaleString("en-US")} more for ${RULES[name].about}`;
      const finding = { vhost: null, queue: null, group: null, summary, advice: "The console lists them all." };
      if (storm) this.#refresh(storm, finding);
      state.storm ??= { ...this.#create(name, severity, finding, at), kind: "storm", audience };
      return storm ? [] : [state.storm];
    }
    if (!storm || !(this.#hasRoom(state, at) || this.#config.storm.max === 0)) return [];
    state.storm = undefined;
    storm.endedAt = at;
    return [storm];
  }

  #hasRoom(state: StormState, at: number): boolean {
    const { max, within } = this.#config.storm;
    state.sent = state.sent.filter((time) => time > at - within);
    return state.sent.length < max;
  }

  #create(rule: RuleName, severity: AlertSeverity, finding: AlertFinding, at: number): Alert {
    const { vhost, queue, group, summary, failure } = finding;
    return {
      id: randomUUID(),
      rule,
      kind: "single",
      vhost,
      queue,
      group,
      summary,
      severity,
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
    if (alert.kind === "storm") {
      const state = this.#stormOf(rule, alert);
      state.storm ??= alert;
      return state.storm === alert;
    }
    const { firing } = this.#vhostStateOf(rule, alert.vhost);
    if (firing.has(keyOf(alert))) return false;
    firing.set(keyOf(alert), alert);
    if (alert.kind === "folded") this.#stormOf(rule, alert).folded++;
    return true;
  }

  #stateOf(rule: RuleName): RuleState {
    const state = this.#rules.get(rule) ?? { byVhost: new Map(), storms: new Map() };
    this.#rules.set(rule, state);
    return state;
  }

  #stormOf(rule: RuleName, alert: Alert): StormState {
    const { storms } = this.#stateOf(rule);
    const { severity } = alert;
    const audience = alert.kind === "storm" ? (alert.audience ?? []) : audienceOf(this.#config.channels, alert);
    const key = JSON.stringify([severity, audience]);
    const state = storms.get(key) ?? { severity, audience, sent: [], storm: undefined, folded: 0 };
    storms.set(key, state);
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
