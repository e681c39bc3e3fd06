import { execFile } from "node:child_process";
import { copyFile, mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { LazaretError, messageOf } from "../../errors.js";
import { basicAuth, httpRequest } from "../../http.js";
import { DEFAULT_VERSION, findOrInstall, type Installation, installationAt } from "./install.js";
import { freePorts, isListening } from "./ports.js";
import { type BrokerSettings, configFiles, environment, HOST, nodeName, type Ports } from "./settings.js";
import { type Supervised, Supervisor } from "./supervisor.js";

const BOOT_TIMEOUT_MS = 180_000;
const BOOT_ATTEMPTS = 3;
const COOKIE = ".erlang.cookie";
const LOGIN = "guest:guest";

export interface BrokerOptions extends BrokerSettings {
  /** An exact version. Default: 4.2.5 from conda-forge, or whichever version the machine has. */
  version?: string;
  /** Runs the RabbitMQ whose scripts are in this folder's `sbin`, on the Erlang on the path, and installs nothing. */
  home?: string;
  /** Called with a line about each slow step, such as the first install. */
  progress?: (line: string) => void;
  /** Gives up on the install or the first boot. It does not stop a broker that has started. */
  signal?: AbortSignal;
  /** Makes it a node of this broker's cluster. It uses that broker's port mapper, which only `stop` ends. */
  joins?: Broker;
}

/** A RabbitMQ on loopback. Its user is RabbitMQ's default, `guest`. */
export interface Broker {
  url: string;
  /** Holds no credentials: they are those of `url`. */
  managementUrl: string;
  /** The TLS listeners, when `tls` was given. */
  tls?: { url: string; managementUrl: string };
  version: string;
  /** Its Erlang node, and the port of the mapper that knows it. */
  node: { name: string; epmd: number };
  /** Holds its configuration, data and logs. */
  folder: string;
  /** Ends it and removes its folder. That also happens when this process ends in any way. */
  stop(): Promise<void>;
  /**
   * `kill -9`. The data stays, for `restart`. A queue that was declared in the last seconds before the kill may come
   * back unusable, or on 3.x not at all.
   */
  kill(): Promise<void>;
  /** Shuts it down cleanly if it runs, then boots it on the same ports and data. */
  restart(): Promise<void>;
  /** Runs `rabbitmqctl` and returns its output. */
  ctl(...args: string[]): Promise<string>;
}

/** Starts a private broker, installing RabbitMQ first if need be. It keeps this process alive until `stop`. */
export async function startBroker(options: BrokerOptions = {}): Promise<Broker> {
  const { home, version = DEFAULT_VERSION } = options;
  const installation = home ? installationAt(home) : await findOrInstall(version, options);
  for (let attempt = 1; ; attempt++) {
    const folder = await mkdtemp(join(tmpdir(), "lazaret-broker-"));
    const supervisor = new Supervisor(folder);
    try {
      return await launch(installation, options, folder, supervisor);
    } catch (error) {
      await supervisor.close();
      // Another process can take a port between its choice and its use.
      const portTaken = /eaddrinuse|already (in use|running)|dist_port_already_used/i.test(messageOf(error));
      if (!portTaken || attempt === BOOT_ATTEMPTS) throw error;
    }
  }
}

async function launch(
  installation: Installation,
  options: BrokerOptions,
  folder: string,
  supervisor: Supervisor,
): Promise<Broker> {
  const { joins } = options;
  const ports = { ...(await freePorts()), ...(joins && { epmd: joins.node.epmd }) };
  const env = { ...installation.env, ...environment(folder, ports) };
  for (const [name, text] of Object.entries(configFiles(options, ports, joins?.node.name)))
    await writeFile(join(folder, name), text);

  if (joins) await copyFile(join(joins.folder, COOKIE), join(folder, COOKIE));
  // Left to itself, the broker starts epmd as a daemon that nothing ever stops.
  else await whenReady(supervisor.start("epmd", [], env), () => isListening(ports.epmd));
  const startServer = (): Supervised => supervisor.start(join(installation.scripts, "rabbitmq-server"), [], env);
  let server = startServer();
  const version = await whenReady(server, () => runningVersion(ports), options.signal);
  if (options.version && options.version !== version) {
    throw new LazaretError(
      "INVALID_INPUT",
      `RabbitMQ ${options.version} was asked for, but this machine has ${version}. Install micromamba to get other versions.`,
    );
  }

  return {
    url: `amqp://${LOGIN}@${HOST}:${ports.amqp}`,
    managementUrl: `http://${HOST}:${ports.http}`,
    ...(options.tls && {
      tls: { url: `amqps://${LOGIN}@${HOST}:${ports.amqps}`, managementUrl: `https://${HOST}:${ports.https}` },
    }),
    version,
    node: { name: nodeName(ports), epmd: ports.epmd },
    folder,
    stop: () => supervisor.close(),
    kill: () => server.end("SIGKILL"),
    async restart() {
      await server.end("SIGTERM");
      server = startServer();
      await whenReady(server, () => runningVersion(ports));
    },
    async ctl(...args) {
      const ctl = join(installation.scripts, "rabbitmqctl");
      return (await promisify(execFile)(ctl, args, { env, cwd: folder, maxBuffer: 64 * 1024 * 1024 })).stdout;
    },
  };
}

async function whenReady<T>(child: Supervised, probe: () => Promise<T | false>, signal?: AbortSignal): Promise<T> {
  const deadline = Date.now() + BOOT_TIMEOUT_MS;
  while (child.running() && Date.now() < deadline) {
    const ready = await probe();
    if (ready) return ready;
    await sleep(100, undefined, { signal });
  }
  const what = child.running() ? `was not ready after ${BOOT_TIMEOUT_MS / 1000} s` : "stopped while starting";
  throw new LazaretError("UNREACHABLE", `The private broker ${what}. Its last output:\n${child.output().trim()}`);
}

/** The version of our node, once both AMQP and the management API answer. */
async function runningVersion(ports: Ports): Promise<string | false> {
  if (!(await isListening(ports.amqp))) return false;
  try {
    const url = `http://${HOST}:${ports.http}/api/overview`;
    const { text } = await httpRequest(url, { headers: basicAuth("guest", "guest"), timeoutMs: 5000 });
    const overview = JSON.parse(text) as { node?: string; rabbitmq_version: string };
    return overview.node === nodeName(ports) && overview.rabbitmq_version;
  } catch {
    return false;
  }
}
