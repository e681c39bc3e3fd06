import { expect, test } from "vitest";
import { z } from "zod";
import { cliParts, configParts, fill } from "../../scripts/docs.mjs";
import { COMMANDS } from "../../src/cli/command-list.js";
import { addCommonOptions } from "../../src/cli/context.js";
import { configSchema } from "../../src/server/config/config.js";
import { read } from "./pages.js";

const ADVICE = 'Run "npm run docs".';

test("docs/cli.md is up to date", async () => {
  const page = read("docs/cli.md");
  expect(page, ADVICE).toBe(fill(page, await cliParts(COMMANDS, addCommonOptions)));
});

test("docs/config.md is up to date, and every key has a description", () => {
  const page = read("docs/config.md");
  expect(page, ADVICE).toBe(fill(page, configParts(configSchema, page)));
});

test("a new key changes the page, and is refused without a description", () => {
  const page = read("docs/config.md");
  const withKey = (size: z.ZodType) =>
    configParts(configSchema.extend({ pools: z.array(z.object({ size })).describe("Pools") }), page);
  expect(fill(page, withKey(z.number().default(3).describe("How many")))).toContain(
    "| `pools[].size` | `3` | How many |",
  );
  expect(() => withKey(z.number())).toThrow("pools[].size has no description");
});

test("a page that has lost a marker is refused", () => {
  expect(() => fill("# The command line\n", { commands: "text" })).toThrow('"commands" needs both a marker');
});
