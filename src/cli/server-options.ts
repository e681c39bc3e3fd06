import { type Command, Option } from "commander";
import { LazaretError } from "../errors.js";
import { warn } from "./output.js";

/** The service that a command acts through. */
export interface Server {
  /** With any path prefix, and no "/" at its end. */
  url: string;
  /** Never print it. */
  token: string;
  /** May be left out where the service covers only one. */
  vhost: string | undefined;
}

/** The options that cannot apply with `--server`, by commander's name for each, and why. */
const LOCAL_ONLY: Readonly<Record<string, string>> = {
  url: "The service uses its own broker.",
  managementUrl: "The service uses its own broker.",
  db: "The service uses its own archive.",
  log: "The service writes its own action log.",
  config: "The service reads messages by its own config.",
  keep: "The service decides which copies it keeps.",
  file: "A file is read on this machine.",
  baseline: "The service lets no token read the traffic of a work queue.",
};

/** `--server`, and `--vhost` for a command that names a queue. */
export function addServerOptions(command: Command, { vhost = true } = {}): Command {
  const text = "act through the service at this URL, with the token in LAZARET_TOKEN";
  command.addOption(new Option("--server <url>", text).env("LAZARET_SERVER"));
  return vhost ? command.option("--vhost <name>", "with --server: the vhost, if the service has several") : command;
}

/** The service that a parsed command names, if it names one. It connects to nothing. */
export function serverOf(command: Command): Server | undefined {
  const { server, vhost } = command.opts<{ server?: string; vhost?: string }>();
  if (server === undefined) {
    const hasServerOption = command.options.some(({ long }) => long === "--server");
    if (hasServerOption && vhost !== undefined) refuse("--vhost goes with --server. Otherwise, --url names the vhost.");
    return undefined;
  }
  const source = command.getOptionValueSource("server") === "env" ? "LAZARET_SERVER" : "--server";
  const url = parseUrl(server.trim(), source);
  for (const option of command.options) {
    const name = option.attributeName();
    if (name in LOCAL_ONLY && command.getOptionValueSource(name) === "cli") {
      refuse(`${option.long} cannot go with ${source}. ${LOCAL_ONLY[name]} Leave one of the two out.`);
    }
  }
  if (vhost === "") refuse("--vhost is empty. Give the vhost's name.");
  const token = process.env.LAZARET_TOKEN?.trim();
  if (!token) refuse(`${source} needs a token. Set LAZARET_TOKEN to one that the service knows.`);
  if (!/^[!-~]+$/.test(token)) refuse("LAZARET_TOKEN holds a space or a character that no token has. Copy it again.");
  if (url.protocol === "http:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) {
    warn([`The token and the messages travel to ${url.host} unencrypted. Use an https:// URL.`]);
  }
  return { url: url.origin + url.pathname.replace(/\/+$/, ""), token, vhost };
}

/** Its errors do not quote the text, which may hold a token. */
function parseUrl(text: string, source: string): URL {
  // That is usually an unset shell variable, and going on without the service would act on some other broker.
  if (text === "") refuse(`${source} is empty. Give the service's URL.`);
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) refuse(`${source} must be a URL such as https://lazaret.example.com.`);
  if (url.username || url.password || url.search || url.hash) {
    refuse(`${source} must have no login, "?" or "#" in it. The token goes in LAZARET_TOKEN.`);
  }
  return url;
}

function refuse(message: string): never {
  throw new LazaretError("INVALID_INPUT", message);
}
