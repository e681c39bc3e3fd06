import { RE2JS } from "re2js";

/** PCRE syntax that JavaScript accepts with another meaning: most letter escapes, POSIX classes, and "]" first in a class. */
const MISREAD = /\\(?:[ACEGHKNPQRVXZaeghopvz]|x\{)|\[:\^?[a-z]+:\]|\[\^?\]/;

/** A repeated group can make a backtracking engine run for years. */
const REPEATED_GROUP = /\)[*+{]/;

/** An escape, a character class, a counted repeat, or one character. */
const TOKEN = /\\.|\[(?:\\.|[^\]\\])*\]|\{\d*,?\d*\}|./gs;

/** The broker matches bytes, not characters. Patterns and names go through this first. */
export function asBytes(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** A test for a policy's PCRE pattern, or undefined where no engine here reads it as the broker does. */
export function compilePattern(pattern: string): { test(name: string): boolean } | undefined {
  const native = (): RegExp => new RegExp(pattern);
  const linear = (): { test(name: string): boolean } => {
    const compiled = RE2JS.compile(pattern);
    return { test: (name) => compiled.matcher(name).find() };
  };
  const engines = misread(pattern) ? [linear] : REPEATED_GROUP.test(pattern) ? [linear, native] : [native, linear];
  for (const engine of engines) {
    try {
      return engine();
    } catch {
      // The next engine may know the syntax.
    }
  }
  return undefined;
}

/** Substrings of which every matching name contains at least one. The empty string means that none is known. */
export function requiredTexts(pattern: string): string[] {
  if (misread(pattern) || /\(\?[^:=!<]|\(\*|\\[\dxck]/.test(pattern)) return [""];
  const group = /^\^?\((?:\?:)?([^()]*)\)\$?$/.exec(pattern)?.[1];
  const tokens = (group === undefined || /^\?|\\$/.test(group) ? pattern : group).match(TOKEN) ?? [];
  const texts: string[] = [];
  let [longest, run, depth] = ["", "", 0];
  for (const [i, token] of tokens.entries()) {
    if (token === "(") depth++;
    if (token === ")") depth--;
    const literal = depth === 0 && /^(?:\\[^A-Za-z]|[^\\^$.|?*+()[\]{}])$/.test(token);
    run = literal && !/^[?*{]/.test(tokens[i + 1] ?? "") ? run + token.slice(-1) : "";
    if (run.length > longest.length) longest = run;
    if (token === "|" && depth === 0) {
      texts.push(longest);
      longest = "";
    }
  }
  return [...texts, longest];
}

/** The pattern that matches `name` and nothing else. */
export function exactPattern(name: string): string {
  return `^${name.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&")}$`;
}

function misread(pattern: string): boolean {
  return MISREAD.test(pattern.replaceAll("\\\\", "__"));
}
