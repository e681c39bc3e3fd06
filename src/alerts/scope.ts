import type { AlertSubject } from "./alert.js";
import type { AlertsConfig, RuleName } from "./config.js";

/** Whether the config has this rule look at this subject. */
export function covers({ rules, ignore }: AlertsConfig, rule: RuleName, { queue }: AlertSubject): boolean {
  const settings = rules[rule];
  if (!settings.enabled || queue === null || !("queues" in settings)) return settings.enabled;
  const among = (patterns: string[]): boolean => patterns.some((pattern) => matches(pattern, queue));
  return among(settings.queues) && !among(settings.ignore) && !among(ignore);
}

/** `*` stands for any text. It never backtracks, since queue names are untrusted. */
function matches(pattern: string, name: string): boolean {
  const [first = "", ...middle] = pattern.split("*");
  const last = middle.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let from = first.length;
  for (const part of middle) {
    const found = name.indexOf(part, from);
    if (found < 0) return false;
    from = found + part.length;
  }
  return name.endsWith(last) && from <= name.length - last.length;
}
