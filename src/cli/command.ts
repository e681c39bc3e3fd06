import type { Command } from "commander";
import type { CommandContext } from "./context.js";
import type { ExitCode } from "./exit.js";

/** What each file in `commands/` exports as `command`. `Options` are its own options, as commander parses them. */
export interface CliCommand<Options = object> {
  /** Adds the description, the arguments and the command's own options. The common options are added for it. */
  configure(command: Command): void;
  /** Whole command lines, for `--help`. */
  examples: readonly string[];
  /** Prints the result and returns the exit code. A thrown LazaretError is reported, and its code decides the exit. */
  run(args: string[], options: Options, context: CommandContext): Promise<ExitCode>;
}

/** A command in the program's list. Its file is loaded only when it is named, which keeps `--help` quick. */
export interface ListedCommand {
  name: string;
  summary: string;
  load(): Promise<{ command: CliCommand }>;
}
