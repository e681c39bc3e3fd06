import { createRequire } from "node:module";
import { constants } from "node:os";
import { Command, CommanderError } from "commander";
import { LazaretError } from "../errors.js";
import type { ListedCommand } from "./command.js";
import { EXIT, type ExitCode, reportError } from "./exit.js";
import { note } from "./output.js";

const EXIT_CODES_HELP = `
Run "lazaret <command> --help" for a command's options and examples.

Exit codes:
  0  done
  1  work was left undone
  2  bad usage or input
  3  the broker or the archive is unreachable, or refused the credentials or a permission`;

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

/** npm and npx pass on a Ctrl-C that the terminal has also sent to us, so one key press can arrive twice. */
const SAME_PRESS_MS = 200;

/**
 * A signal that aborts on Ctrl-C or SIGTERM, and quietly when the reader of our output goes away, as `head` does.
 * A second Ctrl-C exits at once.
 */
export function watchInterrupts(): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      if (firstAt === undefined) {
        firstAt = performance.now();
        note(`${process.stderr.isTTY ? "\n" : ""}Stopping. Press Ctrl-C again to exit at once.`);
        controller.abort();
      } else if (performance.now() - firstAt > SAME_PRESS_MS) {
        process.exit(128 + constants.signals[name]);
      }
    });
  }
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code !== "EPIPE") throw error;
      controller.abort();
    });
  }
  return controller.signal;
}
