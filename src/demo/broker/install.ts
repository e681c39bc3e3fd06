import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { mkdir, readFile, rm, writeFile } from "node:fs/promises";
import { delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { LazaretError, messageOf } from "../../errors.js";
import { cacheFolder, findCached, installOnce } from "./cache.js";

export const DEFAULT_VERSION = "4.2.5";

/** What a machine offers. Paths are `undefined` where the thing is missing. */
export interface Machine {
  platform: NodeJS.Platform;
  root: boolean;
  /** An earlier conda-forge install of the wanted version. */
  cached?: string | undefined;
  /** micromamba, mamba or conda. */
  conda?: string | undefined;
  /** The folder of an installed `rabbitmq-server` script. */
  installed?: string | undefined;
  /** The system's package tool, by name. */
  packager?: Packager | undefined;
}

const PACKAGERS = ["apt-get", "dnf", "pacman", "zypper", "brew"] as const;
type Packager = (typeof PACKAGERS)[number];

type BrokerPackage =
  | { kind: "cached"; prefix: string }
  | { kind: "conda"; tool: string }
  | { kind: "installed"; scripts: string }
  | { kind: "debian" };

/** A RabbitMQ that can be run: the folder of its scripts, and the environment they need. */
export interface Installation {
  scripts: string;
  env: Record<string, string>;
}

const INSTALL_LINES: Record<Packager, string> = {
  "apt-get": "sudo apt-get install rabbitmq-server",
  dnf: "sudo dnf install rabbitmq-server",
  pacman: "sudo pacman -S rabbitmq",
  zypper: "sudo zypper install rabbitmq-server rabbitmq-server-plugins",
  brew: "brew install micromamba",
};

/** Where the private broker comes from. With no source, throws an error that holds the line to run. */
export function chooseSource(machine: Machine): BrokerPackage {
  if (machine.platform === "win32") throw noSource("It needs Linux or macOS. Run `wsl --install` and work inside WSL");
  if (machine.cached) return { kind: "cached", prefix: machine.cached };
  if (machine.conda) return { kind: "conda", tool: machine.conda };
  if (machine.installed) return { kind: "installed", scripts: machine.installed };
  if (machine.packager === "apt-get" && machine.root) return { kind: "debian" };
  const packager = machine.packager ?? (machine.platform === "darwin" ? "brew" : undefined);
  throw noSource(
    packager ? `Run \`${INSTALL_LINES[packager]}\` and try again` : "Install micromamba or RabbitMQ and try again",
  );
}

function noSource(advice: string): LazaretError {
  return new LazaretError(
    "UNREACHABLE",
    `Found no RabbitMQ to run as a private broker. ${advice}, or point the demo at your own broker with --url.`,
  );
}

/** Finds RabbitMQ or installs it. Only conda-forge can supply a chosen version; the other sources have what they have. */
export async function findOrInstall(
  version: string,
  { progress, signal }: { progress?: (line: string) => void; signal?: AbortSignal },
): Promise<Installation> {
  if (!/^\d+\.\d+\.\d+$/.test(version)) {
    throw new LazaretError("INVALID_INPUT", `The broker version must look like "4.2.5", not "${version}".`);
  }
  const cache = cacheFolder();
  const name = `rabbitmq-${version}`;
  const source = chooseSource({
    platform: process.platform,
    root: process.getuid?.() === 0,
    cached: await findCached(cache, name),
    conda: which("micromamba") ?? which("mamba") ?? which("conda") ?? process.env.MAMBA_EXE ?? process.env.CONDA_EXE,
    installed: installedScripts(),
    packager: PACKAGERS.find(which),
  });
  switch (source.kind) {
    case "cached":
      return inCondaPrefix(source.prefix);
    case "conda": {
      progress?.(`Installing RabbitMQ ${version} from conda-forge into ${cache} (first run only)`);
      const from = ["--override-channels", "-c", "conda-forge", `rabbitmq-server=${version}`];
      const create = (prefix: string) => run(source.tool, ["create", "-q", "-y", "-p", prefix, ...from], signal);
      return inCondaPrefix(await installOnce(cache, name, create));
    }
    case "installed":
      return { scripts: source.scripts, env: { PATH: pathWith() } };
    case "debian":
      return inDebianPrefix(
        await installOnce(cache, "rabbitmq-debian", (prefix) => {
          progress?.(`Unpacking Debian's RabbitMQ into ${cache} (first run only)`);
          return unpackDebian(prefix, signal);
        }),
      );
  }
}

/** The RabbitMQ in `home`, such as an unpacked generic Unix release. Its Erlang has to be on the path. */
export function installationAt(home: string): Installation {
  const scripts = resolve(home, "sbin");
  if (!existsSync(join(scripts, "rabbitmq-server"))) {
    throw new LazaretError("INVALID_INPUT", `"${home}" is no RabbitMQ installation: it has no sbin/rabbitmq-server.`);
  }
  if (!which("epmd")) {
    throw new LazaretError("INVALID_INPUT", `The RabbitMQ in "${home}" needs Erlang. Add its bin folder to PATH.`);
  }
  return { scripts, env: { PATH: pathWith() } };
}

function inCondaPrefix(prefix: string): Installation {
  return { scripts: join(prefix, "lib/rabbitmq/sbin"), env: { PATH: pathWith(join(prefix, "bin")) } };
}

/** Unpacks rather than installs: the package would start a system service that listens on every interface. */
async function unpackDebian(prefix: string, signal: AbortSignal | undefined): Promise<void> {
  const archives = join(prefix, "archives");
  await mkdir(join(archives, "partial"), { recursive: true });
  await run("apt-get", ["update"], signal);
  const only = ["--download-only", "--no-install-recommends", "-o", `Dir::Cache::archives=${archives}`];
  await run(
    "apt-get",
    ["install", "-y", "--reinstall", ...only, "rabbitmq-server", "^erlang-(base|crypto|ssl)$"],
    signal,
  );
  for (const file of readdirSync(archives).filter((name) => name.endsWith(".deb"))) {
    await run("dpkg-deb", ["--extract", join(archives, file), prefix], signal);
  }
  await rm(archives, { recursive: true });
  const erlang = join(prefix, "usr/lib/erlang");
  const launcher = await readFile(join(erlang, "bin/erl"), "utf8");
  await writeFile(join(erlang, "bin/erl"), launcher.replace(/ROOTDIR="?\/usr\/lib\/erlang"?/g, `ROOTDIR="${erlang}"`));
}

function inDebianPrefix(prefix: string): Installation {
  const lib = join(prefix, "usr/lib");
  const release = readdirSync(join(lib, "rabbitmq/lib"))[0] ?? "";
  const home = join(lib, "rabbitmq/lib", release);
  const libraries = readdirSync(lib).filter((name) => name.includes("-linux-"));
  return {
    scripts: join(home, "sbin"),
    env: {
      PATH: pathWith(join(lib, "erlang/bin")),
      RABBITMQ_PLUGINS_DIR: join(home, "plugins"),
      LD_LIBRARY_PATH: libraries.map((name) => join(lib, name)).join(delimiter),
    },
  };
}

/** Linux packages put a wrapper on PATH that switches user, so their real scripts come first. */
function installedScripts(): string | undefined {
  const server = ["/usr/lib/rabbitmq/bin/rabbitmq-server", which("rabbitmq-server")].find((f) => f && existsSync(f));
  return server && which("epmd") ? dirname(server) : undefined;
}

function which(program: string): string | undefined {
  const folders = pathWith().split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, program)).find((file) => existsSync(file));
}

function pathWith(...first: string[]): string {
  return [...first, process.env.PATH ?? "/usr/bin:/bin"].join(delimiter);
}

async function run(program: string, args: string[], signal: AbortSignal | undefined): Promise<void> {
  try {
    await promisify(execFile)(program, args, { signal, maxBuffer: 64 * 1024 * 1024 });
  } catch (cause) {
    signal?.throwIfAborted();
    throw new LazaretError("UNREACHABLE", `Could not install RabbitMQ. ${messageOf(cause).trim()}`, { cause });
  }
}
