import { covers, type Scope } from "../auth/scope.js";
import { matchesPattern } from "../name-pattern.js";
import type { AlertSubject } from "./alert.js";
import type { AlertsConfig, RuleName, RulesConfig } from "./config.js";

/** Which settings each rule has for a subject, once its overrides are applied. */
export class RuleSettings {
  readonly #config: AlertsConfig;

  constructor(config: AlertsConfig) {
    this.#config = config;
  }

  /** A rule's settings under each of its overrides, in order, and last its own. */
  all<Name extends RuleName>(rule: Name): RulesConfig[Name][] {
    const own: RulesConfig[Name] = this.#config.rules[rule];
    return [...this.#overrides(rule).map((override) => ({ ...own, ...override })), own];
  }

  /** The position in `all` of the settings that apply to a subject. */
  indexFor(rule: RuleName, subject: AlertSubject): number {
    const overrides = this.#overrides(rule);
    const index = overrides.findIndex((override) => covers(override, subject));
    return index < 0 ? overrides.length : index;
  }

  for<Name extends RuleName>(rule: Name, subject: AlertSubject): RulesConfig[Name] {
    return { ...this.#config.rules[rule], ...this.#overrides(rule)[this.indexFor(rule, subject)] };
  }

  /** Whether the config enables this rule for this subject. */
  watches(rule: RuleName, subject: AlertSubject): boolean {
    const own = this.#config.rules[rule];
    const { queue } = subject;
    if (!own.enabled || queue === null || !("queues" in own)) return own.enabled;
    const among = (patterns: string[]): boolean => patterns.some((pattern) => matchesPattern(pattern, queue));
    return among(own.queues) && !among(own.ignore) && !among(this.#config.ignore) && this.for(rule, subject).enabled;
  }

  #overrides(rule: RuleName): readonly Scope[] {
    const own = this.#config.rules[rule];
    return "overrides" in own ? own.overrides : [];
  }
}
