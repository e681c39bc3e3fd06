import { readFileSync } from "node:fs";
import { createSecureContext } from "node:tls";
import { type Command, Option } from "commander";
import { parseNodes, urlsOf } from "../amqp/nodes.js";
import { LazaretError, messageOf } from "../errors.js";
import { ManagementClient } from "../management/client.js";
import { clusterEndpoint } from "../management/endpoint.js";
import { note, warn } from "./output.js";
import { printable } from "./printable.js";
import { type Server, serverOf } from "./server-options.js";

interface TlsFiles {
  ca?: Buffer;
  cert?: Buffer;
  key?: Buffer;
}

/** What the options common to all commands come to. */
export interface CommandContext {
  /** The broker's AMQP URL. It may hold a password: never print it. */
  url: string;
  /** The other nodes, where several URLs were given. */
  fallbackUrls?: readonly string[];
  /** Whether `url` came from `--url`, from AMQP_URL or from neither. */
  urlSource: "option" | "environment" | "default";
  /** For the AMQP connection; `management` has them already. */
  tls: TlsFiles;
  /** Absent when no URL was given and none can be guessed. Present does not mean that it answers. */
  management: ManagementClient | undefined;
  /** Set with `--server`. The fields about the broker then hold the defaults, whatever the environment says. */
  server: Server | undefined;
  /** `false` with `--no-keep`. */
  keep?: false;
  onWarning(warning: string): void;
  onLockWait(notice: string | null): void;
  json: boolean;
  /** Aborts on Ctrl-C. Stop at the next safe point and report what was done. */
  signal: AbortSignal;
}

interface CommonOptions {
  url: string;
  managementUrl?: string;
  keep?: boolean;
  json?: boolean;
  ca?: string;
  cert?: string;
  key?: string;
}

const DEFAULT_URL = "amqp://localhost";

export function addCommonOptions(command: Command): void {
  command
    .optionsGroup("Common options:")
    .addOption(
      new Option("--url <url>", "the broker and vhost; for a cluster, several with commas between")
        .env("AMQP_URL")
        .default(DEFAULT_URL),
    )
    .addOption(
      new Option(
        "--management-url <url>",
        "the management API, or several; guessed for a broker on port 5672 or 5671; credentials default to those in --url",
      ).env("LAZARET_MANAGEMENT_URL"),
    )
    .option("--ca <file>", "trust this certificate authority (PEM), on both connections")
    .option("--cert <file>", "a client certificate (PEM), for both connections")
    .option("--key <file>", "the client certificate's private key (PEM)")
    .option("--json", "print the result, or the error, as JSON");
}

/** Checks the common options of a parsed command. It connects to nothing. */
export function contextOf(command: Command, signal: AbortSignal): CommandContext {
  const server = serverOf(command);
  const options = { ...command.opts<CommonOptions>(), ...(server && { url: DEFAULT_URL, managementUrl: undefined }) };
  const source = command.getOptionValueSource("url");
  // An empty URL is usually an unset shell variable: falling back to localhost would act on the wrong broker.
  if (options.url === "") {
    throw new LazaretError(
      "INVALID_INPUT",
      `${source === "env" ? "AMQP_URL" : "--url"} is empty. Give the broker's URL.`,
    );
  }
  const nodes = parseNodes(options.url);
  const endpoint = clusterEndpoint(urlsOf(nodes), options.managementUrl || undefined);
  const tls = readTlsFiles(options);
  return {
    ...nodes,
    urlSource: source === "cli" ? "option" : source === "env" ? "environment" : "default",
    tls,
    server,
    management: endpoint && new ManagementClient(endpoint, { tls, signal }),
    keep: options.keep === false ? false : undefined,
    onWarning: (warning) => warn([warning]),
    onLockWait: (notice) => notice === null || note(printable(notice)),
    json: options.json === true,
    signal,
  };
}

function readTlsFiles(options: CommonOptions): TlsFiles {
  if ((options.cert === undefined) !== (options.key === undefined)) {
    throw new LazaretError("INVALID_INPUT", "--cert and --key go together. Give both, even if they are one file.");
  }
  const files: TlsFiles = {};
  for (const name of ["ca", "cert", "key"] as const) {
    const path = options[name];
    if (path === undefined) continue;
    try {
      const pem = readFileSync(path);
      // TLS would ignore such a CA, and blame the server's certificate.
      if (!pem.includes("-----BEGIN ")) throw new Error("it holds no certificate or key");
      files[name] = pem;
      createSecureContext(files);
    } catch (cause) {
      throw new LazaretError("INVALID_INPUT", `Cannot use --${name} ${path}: ${messageOf(cause)}. Give a PEM file.`, {
        cause,
      });
    }
  }
  return files;
}
