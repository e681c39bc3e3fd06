import { Command } from "commander";
import { beforeAll, expect, test, vi } from "vitest";
import type { ListedCommand } from "../../src/cli/command.js";
import { COMMANDS } from "../../src/cli/command-list.js";
import { addCommonOptions } from "../../src/cli/context.js";
import { EXIT } from "../../src/cli/exit.js";
import { runProgram } from "../../src/cli/program.js";
import { blocksIn, codeSpans, PAGES, proseOf } from "./pages.js";
import { lazaretCommands } from "./shell.js";

vi.mock("../../src/cli/interrupt.js");
// A sample's URLs can be shell variables, and its certificates do not exist.
vi.mock(import("../../src/cli/context.js"), async (original) => ({ ...(await original()), contextOf: vi.fn() }));

/** The CLI's own commands, which parse their arguments and then do nothing. */
let commands: ListedCommand[];
const parsers = new Map<string, Command>();

beforeAll(async () => {
  commands = await Promise.all(
    COMMANDS.map(async ({ name, summary, load }) => {
      const { command } = await load();
      const parser = new Command(name);
      command.configure(parser);
      addCommonOptions(parser);
      parsers.set(name, parser);
      return { name, summary, load: async () => ({ command: { ...command, run: async () => EXIT.done } }) };
    }),
  );
});

/** What the CLI says against each `lazaret` command of a shell script. */
async function complaintsAbout(script: string): Promise<string[]> {
  const complaints: string[] = [];
  for (const args of lazaretCommands(script)) {
    const [stdout, stderr] = [process.stdout, process.stderr].map((stream) =>
      vi.spyOn(stream, "write").mockReturnValue(true),
    );
    const code = await runProgram(commands, args);
    if (code !== EXIT.done) complaints.push(`lazaret ${args.join(" ")}\n${stderr.mock.calls.join("")}`);
    for (const spy of [stdout, stderr]) spy.mockRestore();
  }
  return complaints;
}

function flagsOf(parser: Command): (string | undefined)[] {
  return parser.options.map(({ long }) => long);
}

test.each([
  ["lazaret peak orders.dlq", "unknown command"],
  ["cat notes | lazaret peek orders.dlq \\\n  --serch 'a | b' > out # a comment", "unknown option '--serch'"],
  ["TOKEN=$(openssl rand -hex 32) npx lazaret replay", "missing required argument"],
  ["docker compose exec lazaret lazaret peek orders.dlq --limit none", "whole number"],
  ["$ lazaret peek orders.dlq --db lazaret.db", "Add --archived"],
])("a wrong sample is found: %j", async (script, complaint) => {
  expect(await complaintsAbout(script)).toEqual([expect.stringContaining(complaint)]);
});

test("the CLI accepts every command line in the manual's shell blocks", async () => {
  const blocks = blocksIn("sh", "bash", "console");
  expect(blocks.flatMap(({ code }) => lazaretCommands(code)).length).toBeGreaterThan(40);
  for (const { place, code } of blocks) expect.soft(await complaintsAbout(code), place).toEqual([]);
});

test("the CLI accepts the examples in its own help", async () => {
  for (const { name, load } of commands) {
    expect.soft(await complaintsAbout((await load()).command.examples.join("\n")), name).toEqual([]);
  }
});

test("the commands and flags that the text mentions exist", () => {
  const mentions = PAGES.flatMap((page) => codeSpans(proseOf(page)).flatMap(lazaretCommands));
  expect(mentions.length).toBeGreaterThan(20);
  const wrong = mentions.filter(([name, ...args]) => {
    if (name === undefined || /^(--help|--version|COMMAND)$/.test(name)) return false;
    const parser = parsers.get(name);
    return !parser || args.some((arg) => /^--(?!help$)/.test(arg) && !flagsOf(parser).includes(arg));
  });
  expect(wrong).toEqual([]);
});
