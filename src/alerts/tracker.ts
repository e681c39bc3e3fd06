import { randomUUID } from "node:crypto";
import type { Alert, AlertSubject } from "./alert.js";
import { type AlertsConfig, RULE_NAMES, type RuleName, type RulesConfig } from "./config.js";
import { RULES } from "./rules/list.js";
import type { AlertFinding, AlertInput, AlertRule } from "./rules/rule.js";
import { covers } from "./scope.js";

/** One rule's memory of one vhost, or of what belongs to none. Each map is by subject. */
interface Watch {
  /** Since when the condition has held, before the alert starts. */
  pending: Map<string, number>;
  firing: Map<string, Alert>;
  /** Since when the condition has been seen to be over. */
  clear: Map<string, number>;
}

interface RuleState {
  watches: Map<string | null, Watch>;
  /** When its latest single alerts started. */
  sent: number[];
  storm: Alert | undefined;
  folded: number;
}

/** Decides when alerts start and end. It does no I/O, and its only clock is the time of each picture. */
export class Tracker {
  readonly #config: AlertsConfig;
  readonly #rules = new Map<RuleName, RuleState>();

  constructor(config: AlertsConfig) {
    this.#config = config;
  }

  get firing(): Alert[] {
    return [...this.#rules.values()].flatMap(({ storm, watches }) => [
      ...(storm ? [storm] : []),
      ...[...watches.values()].flatMap(({ firing }) => [...firing.values()]),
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

  /** Judges one poll by these rules, and returns the alerts that it starts or ends. */
  step(evidence: AlertInput, rules: readonly RuleName[] = RULE_NAMES): Alert[] {
    return rules
      .filter((rule) => this.#config.rules[rule].enabled)
      .flatMap((rule) => [...this.#judge(rule, evidence), ...this.#followStorm(rule, evidence.picture.at)]);
  }

  #judge<Name extends RuleName>(name: Name, evidence: AlertInput): Alert[] {
    const { at, vhost } = evidence.picture;
    const rule: AlertRule<RulesConfig[Name]> = RULES[name];
    const settings: RulesConfig[Name] = this.#config.rules[name];
    const findings = rule.find(evidence, settings).filter((finding) => covers(this.#config, name, finding));
    const changed: Alert[] = [];
    for (const place of [vhost, null]) {
      const { pending, firing, clear } = this.#watchOf(name, place);
      const found = new Map(findings.filter((f) => f.vhost === place).map((finding) => [keyOf(finding), finding]));
      for (const key of pending.keys()) if (!found.has(key)) pending.delete(key);
      for (const [key, alert] of firing) {
        const finding = found.get(key);
        if (finding) this.#refresh(alert, finding);
        if (finding || !rule.sees(evidence, alert, settings)) clear.delete(key);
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

  /** A storm outlasts its folded alerts until there is room for a single one, or a flapping queue would restart it. */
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
      ...{ id: randomUUID(), rule, kind, vhost, queue, group, summary },
      severity: this.#config.rules[rule].severity,
      advice: finding.advice ?? RULES[rule].advice,
      failure: failure ?? null,
      startedAt: at,
      endedAt: null,
      deliveries: [],
    };
  }

  /** The text stays as it is while its start is on the way, so that every attempt sends the same. */
  #refresh(alert: Alert, { summary, failure, advice }: AlertFinding): void {
    if (alert.deliveries.some(({ state }) => state === "pending")) return;
    alert.summary = summary;
    if (advice) alert.advice = advice;
    if (failure) alert.failure = failure;
  }

  /** False where another alert already fires in its place. */
  #adopt(rule: RuleName, alert: Alert): boolean {
    const state = this.#stateOf(rule);
    if (alert.kind === "storm") {
      state.storm ??= alert;
      return state.storm === alert;
    }
    const { firing } = this.#watchOf(rule, alert.vhost);
    if (firing.has(keyOf(alert))) return false;
    firing.set(keyOf(alert), alert);
    if (alert.kind === "folded") state.folded++;
    return true;
  }

  #stateOf(rule: RuleName): RuleState {
    const state = this.#rules.get(rule) ?? { watches: new Map(), sent: [], storm: undefined, folded: 0 };
    this.#rules.set(rule, state);
    return state;
  }

  #watchOf(rule: RuleName, vhost: string | null): Watch {
    const { watches } = this.#stateOf(rule);
    const watch = watches.get(vhost) ?? { pending: new Map(), firing: new Map(), clear: new Map() };
    watches.set(vhost, watch);
    return watch;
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
