import { shellWord } from "../message/shell-word.js";

// How the terminal and the console show findings. The console's bundle includes this file.

type Named = Record<"rule" | "vhost" | "queue", string>;

/** `alsoIn` has the other queues whose findings this one stands for. */
export type Folded<Finding> = Finding & { alsoIn: string[] };

/** Folds the `info` findings of a vhost that have the same rule and advice into the first of them. */
export function foldFindings<Finding extends Named & Record<"severity" | "fixSummary", string>>(
  findings: readonly Finding[],
): Folded<Finding>[] {
  const folded = new Map<string | number, Folded<Finding>>();
  for (const [i, finding] of findings.entries()) {
    const { severity, vhost, rule, fixSummary, queue } = finding;
    const key = severity === "info" ? JSON.stringify([vhost, rule, fixSummary]) : i;
    const first = folded.get(key);
    if (first) first.alsoIn.push(queue);
    else folded.set(key, { ...finding, alsoIn: [] });
  }
  return [...folded.values()];
}

/** The shell command that mends one finding. */
export function fixCommandOf({ rule, vhost, queue }: Named, namesVhost: boolean): string {
  return `lazaret audit ${namesVhost ? `--vhost ${shellWord(vhost)} ` : ""}--fix ${shellWord(`${rule}:${queue}`)}`;
}
