import { LazaretError } from "../../errors.js";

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

export const PACKAGERS = ["apt-get", "dnf", "pacman", "zypper", "brew"] as const;
type Packager = (typeof PACKAGERS)[number];

export type BrokerPackage =
  | { kind: "cached"; prefix: string }
  | { kind: "conda"; tool: string }
  | { kind: "installed"; scripts: string }
  | { kind: "debian" };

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
