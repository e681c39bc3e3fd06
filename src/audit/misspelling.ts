import { SETTING_KEYS, type SettingKey } from "../topology/effective.js";
import type { ModelQueue } from "../topology/model/queue.js";
import { editDistance } from "../topology/validation.js";

export interface Misspelling {
  typed: string;
  /** The policy key. The argument has "x-" before it. */
  meant: SettingKey;
}

/** Names that people guess, and that differ too much from the real one to be found as typos. */
const GUESSES = new Map<string, SettingKey>([
  ["dlx", "dead-letter-exchange"],
  ["deadletter", "dead-letter-exchange"],
  ["dlrk", "dead-letter-routing-key"],
  ["dlxroutingkey", "dead-letter-routing-key"],
  ["deadletterkey", "dead-letter-routing-key"],
  ["deadletterqueue", "dead-letter-routing-key"],
  ["ttl", "message-ttl"],
  ["msgttl", "message-ttl"],
]);

const REAL = new Set(SETTING_KEYS.map((key) => `x-${key}`));

/** The queue's arguments that the broker ignores, and that stand for a setting which nothing else gives it. */
export function misspellingsOf(queue: ModelQueue): Misspelling[] {
  return Object.keys(queue.arguments).flatMap((typed) => {
    const meant = REAL.has(typed) ? undefined : meaningOf(typed);
    return meant && !(`x-${meant}` in queue.arguments || meant in queue.policy) ? [{ typed, meant }] : [];
  });
}

/** Stricter than a suggestion for a refused option, because any other argument may be a plugin's or the user's own. */
function meaningOf(typed: string): SettingKey | undefined {
  const word = fold(typed);
  const close = (known: string): boolean => {
    const typos = known.length < 10 ? 1 : 2;
    return Math.abs(known.length - word.length) <= typos && editDistance(word, known) <= typos;
  };
  return GUESSES.get(word) ?? SETTING_KEYS.find((key) => close(fold(key)));
}

function fold(name: string): string {
  return name.replace(/^\s*(?:[xX][-_. ]|x(?=[A-Z]))|[-_.\s]/g, "").toLowerCase();
}
