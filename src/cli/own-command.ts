import { existsSync, realpathSync } from "node:fs";
import { delimiter, dirname, isAbsolute, join, relative } from "node:path";
import { shellWord } from "../message/shell-word.js";

const PROJECT_BINS = join("node_modules", ".bin");

/**
 * The shortest command that runs `script`, the CLI's own file, in another terminal in the folder where the person
 * started it. A name is used only if it leads to this very file: `npx lazaret` could otherwise fetch another package.
 */
export function ownCommand(script: string, env: NodeJS.ProcessEnv, cwd: string): string {
  // npm runs a package's script in the package's root, and says here where it was called.
  const folder = env.INIT_CWD ?? cwd;
  const findsScript = (bins: string[]): boolean => {
    const first = bins.map((bin) => join(bin, "lazaret")).find((file) => existsSync(file));
    return first !== undefined && existsSync(script) && realpathSync(first) === realpathSync(script);
  };
  // npm and npx put the projects' folders on the PATH of this process only.
  const path = (env.PATH ?? "").split(delimiter).filter((bin) => isAbsolute(bin) && !bin.endsWith(PROJECT_BINS));
  if (findsScript(path)) return "lazaret";
  if (findsScript(withParents(folder).map((project) => join(project, PROJECT_BINS)))) return "npx lazaret";
  const fromFolder = relative(folder, script);
  return `node ${shellWord(fromFolder.length < script.length ? fromFolder : script)}`;
}

function withParents(folder: string): string[] {
  const parent = dirname(folder);
  return parent === folder ? [folder] : [folder, ...withParents(parent)];
}
