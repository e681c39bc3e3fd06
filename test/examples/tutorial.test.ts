import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { blocksIn, ROOT } from "../docs/pages.js";
import { built, startChild, startNode } from "../support/child.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

function codeIn(page: string, language: string): string[] {
  return blocksIn(language)
    .filter(({ place }) => place.startsWith(`${page}:`))
    .map(({ code }) => code);
}

/** The commands in a page's console blocks, each with the output that the page shows. */
function stepsIn(page: string): { command: string; shown: string }[] {
  const steps = codeIn(page, "console")
    .join("")
    .matchAll(/^\$ (?:npx )?(.*)\n((?:(?!\$ ).*\n)*)/gm);
  return [...steps].map(([, command, shown]) => ({ command, shown }));
}

/** Masks message ids, ages and the time in a file's name. An age's width also sets its column's. */
function withoutIdsAndTimes(text: string): string {
  return text
    .replace(/[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}/g, "ID")
    .replace(/\d{8}T\d{6}Z-[\da-f]+/g, "TIME")
    .replace(/\d+\w+ ago/g, "AGE")
    .replace(/─+/g, "─")
    .replace(/ +│/g, " │");
}

/** Matches all of a command's output. A line of `...` stands for one or more lines. */
function patternOf(shown: string): RegExp {
  const parts = withoutIdsAndTimes(shown).split(/^\.\.\.\n/m);
  return new RegExp(`^${parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("(?:.*\n)+")}$`);
}

// A fresh vhost and this run's build stand in for the tutorial's first step, which installs and starts the demo.
slowTest("the tutorial repairs its DLQ, with the output that it and the README show", async () => {
  const v = await vhost();
  const cwd = tempFolder();
  mkdirSync(join(cwd, "node_modules"));
  symlinkSync(built(".."), join(cwd, "node_modules/lazaret"));
  symlinkSync(join(ROOT, "node_modules/zod"), join(cwd, "node_modules/zod"));
  const env = { AMQP_URL: v.url, LAZARET_MANAGEMENT_URL: v.managementUrl, CLI: built("cli/main.js") };

  const [buggy, publisher] = codeIn("docs/tutorial.md", "js");
  const [removed, added] = codeIn("docs/tutorial.md", "diff")[0].split("\n");
  const [start, ...steps] = stepsIn("docs/tutorial.md");
  writeFileSync(join(cwd, "publish.mjs"), publisher);

  async function startConsumer(code: string) {
    writeFileSync(join(cwd, "consumer.mjs"), code);
    const started = startNode(start.command.split(" ").slice(1), { cwd, env });
    await until(() => started.stdout || started.stderr);
    expect(started.stdout + started.stderr).toBe(start.shown);
    return started;
  }

  const consumer = await startConsumer(buggy);
  const printed = new Map<string, string>();
  for (const { command, shown } of steps) {
    if (command.startsWith("lazaret replay")) {
      consumer.child.kill("SIGINT");
      await consumer.done;
      await startConsumer(buggy.replace(removed.slice(1), added.slice(1)));
    }
    const script = `lazaret() { node "$CLI" "$@"; }; ${command} 2>&1`;
    const { code, stdout } = await startChild("sh", ["-c", script], { cwd, env }).done;
    const output = withoutIdsAndTimes(stdout);
    expect({ command, code, output }).toEqual({ command, code: 0, output: expect.stringMatching(patternOf(shown)) });
    if (!printed.has(command)) printed.set(command, output);
    if (command === "node publish.mjs") await until(async () => (await v.depth("charges.dlq")) === 30);
  }
  expect([await v.depth("charges"), await v.depth("charges.dlq")]).toEqual([0, 0]);

  const excerpts = stepsIn("README.md");
  expect(excerpts.map(({ command }) => command.split(" ")[1])).toEqual(["peek", "why", "replay"]);
  for (const { command, shown } of excerpts) expect(printed.get(command), command).toMatch(patternOf(shown));
});
