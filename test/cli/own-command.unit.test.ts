import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { ownCommand } from "../../src/cli/own-command.js";
import { tempFolder } from "../support/folder.js";

function writeCli(root: string): string {
  const file = join(root, "dist/cli/main.js");
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, "");
  return file;
}

/** Lays out a package as npm does, and gives the link to its CLI. */
function install(root: string, bin: string): string {
  const link = join(root, bin, "lazaret");
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(writeCli(join(root, "node_modules/lazaret")), link);
  return link;
}

test("a global install is called by its name, unless the PATH lacks it or has another first", () => {
  const [script, other] = [install(tempFolder(), "bin"), install(tempFolder(), "bin")];
  const withPath = (...links: string[]) => ownCommand(script, { PATH: links.map(dirname).join(delimiter) }, "/");
  expect(withPath(script, other)).toBe("lazaret");
  expect(withPath(other, script)).toMatch(/^node .*bin\/lazaret$/);
  expect(withPath()).toMatch(/^node .*bin\/lazaret$/);
});

test("a project's install is called through npx, from its folders only", () => {
  const project = tempFolder();
  const script = install(project, "node_modules/.bin");
  const env = { PATH: dirname(script) };
  expect(ownCommand(script, env, project)).toBe("npx lazaret");
  expect(ownCommand(script, env, join(project, "src"))).toBe("npx lazaret");
  // As when npx runs a tarball from its cache.
  expect(ownCommand(script, env, tempFolder())).toMatch(/^node .*node_modules\/\.bin\/lazaret$/);
});

test("a clone is called by its path, from where npm start was typed", () => {
  const parent = tempFolder();
  const clone = join(parent, "my clone");
  const script = writeCli(clone);
  expect(ownCommand(script, { INIT_CWD: clone }, clone)).toBe("node dist/cli/main.js");
  expect(ownCommand(script, { INIT_CWD: parent }, clone)).toBe("node 'my clone/dist/cli/main.js'");
});
