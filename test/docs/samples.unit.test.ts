import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parseConfig } from "../../src/server/config/file.js";
import { parseDefinitions } from "../../src/topology/file.js";
import { startNode } from "../support/child.js";
import { tempFolder } from "../support/folder.js";
import { blocksIn, ROOT } from "./pages.js";

/** A value of the kind that a variable's name promises. */
function valueFor(name: string): string {
  if (/AMQP/.test(name)) return "amqp://localhost";
  if (/DATABASE|POSTGRES|_DB$/.test(name) && !/PASSWORD/.test(name)) return "postgres://localhost/lazaret";
  return /URL|ENDPOINT/.test(name) ? "https://example.com" : name.replaceAll("_", "").padEnd(32, "0").slice(-32);
}

test("JavaScript and TypeScript blocks type-check against the package, each by itself", async () => {
  const blocks = blocksIn("js", "ts");
  expect(blocks.length).toBeGreaterThan(3);
  const wrong = { place: "wrong", language: "js", code: 'import { connect } from "lazaret";\nawait connect(5);' };
  const folder = tempFolder();
  for (const { place, language, code } of [...blocks, wrong]) {
    writeFileSync(join(folder, `${place.replace(/\W/g, "-")}.m${language}`), code);
  }
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  const paths = {
    lazaret: [join(ROOT, "src/index.ts")],
    "lazaret/testing": [join(ROOT, "src/testing.ts")],
    "lazaret/nestjs": [join(ROOT, "src/nestjs.ts")],
    "lazaret/operations": [join(ROOT, "src/operations-api.ts")],
  };
  const compilerOptions = {
    paths,
    experimentalDecorators: true,
    checkJs: true,
    noEmit: true,
    declaration: false,
    rootDir: "/",
  };
  const project = { extends: join(ROOT, "tsconfig.json"), compilerOptions, include: ["*.mts", "*.mjs"] };
  writeFileSync(join(folder, "tsconfig.json"), JSON.stringify(project));

  const tsc = [join(ROOT, "node_modules/typescript/bin/tsc"), "--pretty", "false", "--noUnusedLocals", "false"];
  const { stdout } = await startNode(tsc, { cwd: folder }).done;
  // TS7006 asks for a parameter's annotation, which JavaScript does not have.
  const errors = stdout.split("\n").filter((line) => /^\S/.test(line) && !/\.mjs\(.*TS7006/.test(line));
  expect(errors).toEqual([expect.stringMatching(/^wrong\.mjs\(2,.*TS2345/)]);
});

test.each(blocksIn("yaml", "yml"))("the YAML at $place is a queue definition or a config", ({ place, code }) => {
  const env = Object.fromEntries([...code.matchAll(/\$\{(\w+)\}/g)].map(([, name]) => [name, valueFor(name)]));
  const isDefinition = /^(queues:|name:|- )/m.test(code);
  expect(() => (isDefinition ? parseDefinitions(code, place) : parseConfig(code, place, env))).not.toThrow();
});

test.each(blocksIn("json"))("the JSON at $place parses", ({ code }) => {
  expect(() => JSON.parse(code)).not.toThrow();
});
