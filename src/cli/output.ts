import { withFlags } from "./flags.js";
import { printable, printableLines, withoutPasswords } from "./printable.js";

// Nothing here uses colour, so NO_COLOR always holds. Line breaks pass, so put untrusted parts through `printable`.

/** Writes a result to standard output. */
export function print(text: string): void {
  process.stdout.write(`${printableLines(text)}\n`);
}

/** Writes a result to standard output as JSON. A bigint becomes a string, which no reader rounds. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value, (_, item: unknown) => (typeof item === "bigint" ? String(item) : item), 2));
}

/** Writes a plan, a warning or progress to standard error. */
export function note(text: string): void {
  process.stderr.write(`${printableLines(withoutPasswords(text))}\n`);
}

const warned = new Set<string>();

/** Writes each warning to standard error, unless this command has given it already. */
export function warn(warnings: readonly string[]): void {
  for (const warning of withFlags(warnings)) {
    if (warned.has(warning)) continue;
    warned.add(warning);
    // Takes the line of a progress bar, which is then drawn again below it.
    if (process.stderr.isTTY && process.stderr.cursorTo(0)) process.stderr.clearLine(1);
    note(`Warning: ${printable(warning)}`);
  }
}

/** Resolves when standard output can take more, or has gone away. */
export async function drained(): Promise<void> {
  if (process.stdout.writableNeedDrain) await new Promise((resolve) => process.stdout.write("", resolve));
}
