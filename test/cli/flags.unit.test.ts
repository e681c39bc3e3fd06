import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { withFlags } from "../../src/cli/flags.js";

test("the CLI names its flags where an operation names an option, and leaves a failure's own text alone", () => {
  const group = { pattern: 'the option "x" is missing' };
  const reasons = ['Add the option "editBody".', 'Use the option "to", or the option "to" with "original".'];
  expect(withFlags({ group, reasons, stopped: 'Use the option "to" with the queue "a b".', count: 1 })).toEqual({
    group,
    reasons: ["Add --edit-body.", "Use --to queue:NAME, or --to original."],
    stopped: "Use --to 'queue:a b'.",
    count: 1,
  });
});

test("no operation's text names a flag, except in a whole command line", () => {
  const paths = ["queue", "archive", "operations", "jobs", "provision", "message/dialects"].flatMap((folder) =>
    readdirSync(`src/${folder}`, { recursive: true }).map((name) => `src/${folder}/${name}`),
  );
  const lines = paths.filter((path) => path.endsWith(".ts")).flatMap((path) => readFileSync(path, "utf8").split("\n"));
  expect(lines.filter((line) => /[ "'`]--[a-z]{2,}(?![\w ]*===)/.test(line) && !/lazaret [a-z]+ /.test(line))).toEqual(
    [],
  );
});
