import { createRequire } from "node:module";
import { Command, CommanderError } from "commander";
import { LazaretError } from "../errors.js";
import type { ListedCommand } from "./command.js";
import { EXIT, type ExitCode, reportError } from "./exit.js";
import { watchInterrupts } from "./interrupt.js";

const EXIT_CODES_HELP = `
Run "lazaret <command> --help" for a command's options and examples.

Exit codes:
  0  done
  1  work was left undone
  2  bad usage or input
  3  the broker, the archive or the service is unreachable, or refused the credentials or a permission
  4  with --server: nothing was changed yet, and a second person has to approve`;

/** Parses `argv` (without node and the script), runs the command that it names, and reports any error. */
export async function runProgram(commands: readonly ListedCommand[], argv: string[]): Promise<ExitCode> {
  const signal = watchInterrupts();
  const { version, description } = createRequire(import.meta.url)("../../package.json") as Record<
    "version" | "description",
    string
  >;
  const program = new Command("lazaret")
    .description(description)
    .version(version)
    .addHelpText("after", EXIT_CODES_HELP)
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .configureOutput({ outputError: () => {} })
    .exitOverride();
  let exitCode: ExitCode = EXIT.done;
  let helpCommand = "lazaret --help";
  program.hook("preSubcommand", (_, subcommand) => {
    helpCommand = `lazaret ${subcommand.name()} --help`;
  });
  try {
    for (const { name, summary, load } of commands) {
      const subcommand = program.command(name).summary(summary);
      if (!argv.includes(name)) continue;
      const [{ command }, { addCommonOptions, contextOf }] = await Promise.all([load(), import("./context.js")]);
      command.configure(subcommand);
      addCommonOptions(subcommand);
      subcommand.addHelpText("after", `\nExamples:\n${command.examples.map((line) => `  ${line}`).join("\n")}`);
      subcommand.action(async () => {
        exitCode = await command.run(subcommand.args, subcommand.opts(), contextOf(subcommand, signal));
      });
    }
    await program.parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (error) {
    const json = argv.includes("--json");
    if (!(error instanceof CommanderError)) return reportError(error, json);
    if (error.exitCode === 0) return EXIT.done;
    if (error.code === "commander.help") return EXIT.badInput;
    return reportError(usageError(error, helpCommand), json);
  }
}

function usageError({ message }: CommanderError, helpCommand: string): LazaretError {
  // Commander quotes the argument that it refuses. That may be a URL, and one too malformed to find the password in.
  const reason = message.replace(/^error: /, "").replace(/'([^':]*):.*@/, "'$1:***@");
  return new LazaretError("INVALID_INPUT", `${reason}\nSee "${helpCommand}".`);
}
