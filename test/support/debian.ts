import { execFile } from "node:child_process";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

const run = promisify(execFile);

type Apt = (tool: string, ...args: string[]) => Promise<{ stdout: string }>;

/** Unpacks the Debian packages that `choose` names into `prefix`, with package lists of its own, so that it needs no root. */
export async function unpackDebian(prefix: string, choose: (apt: Apt) => string[] | Promise<string[]>) {
  const lists = join(prefix, "lists");
  mkdirSync(join(lists, "partial"), { recursive: true });
  const apt: Apt = (tool, ...args) =>
    run(tool, ["-o", `Dir::State::Lists=${lists}`, "-o", `Dir::Cache=${prefix}`, ...args], { cwd: prefix });
  await apt("apt-get", "update");
  await apt("apt-get", "download", ...(await choose(apt)));
  for (const file of readdirSync(prefix).filter((name) => name.endsWith(".deb"))) {
    await run("dpkg-deb", ["--extract", file, "."], { cwd: prefix });
  }
}

/** The packages, and whatever they need that this machine lacks. */
export async function withDependencies(apt: Apt, packages: string[]): Promise<string[]> {
  const { stdout } = await apt("apt-get", "--simulate", "--no-install-recommends", "install", ...packages);
  const missing = [...stdout.matchAll(/^Inst (\S+)/gm)].flatMap(([, name]) => name ?? []);
  return [...new Set([...packages, ...missing])];
}
