import { dirname, resolve } from "node:path";
import { parseAddress } from "../amqp/address.js";
import { parseNodes, urlsOf } from "../amqp/nodes.js";
import { sha256Of, TOKEN_NAMES } from "../auth/tokens.js";
import { LazaretError } from "../errors.js";
import { type Config, configSchema, tokenText } from "../server/config/config.js";
import type { Environment } from "../server/config/file.js";
import { parseConfig, readConfigText } from "../server/config/file.js";
import type { CommandContext } from "./context.js";

/** As commander gives them. */
export interface ConfigOptions {
  config?: string;
  db?: string;
  port?: string;
  host?: string;
  managementUrl?: string;
}

/** The service's settings: from the options, else from the file, else from the environment. */
export function serviceConfig(
  options: ConfigOptions,
  context: Pick<CommandContext, "url" | "fallbackUrls" | "urlSource">,
  env: Environment,
): Config {
  const { config: path, port, host } = options;
  const file = path === undefined ? configSchema.parse({}) : parseConfig(readConfigText(path), path, env);
  if (port !== undefined && !(/^\d{1,5}$/.test(port) && Number(port) <= 65_535))
    refuse("--port must be a number from 0 to 65535.");
  if (host === "") refuse("--host is empty. Give an address, such as 127.0.0.1 or 0.0.0.0.");

  const given = urlsOf(context).join(",");
  const url = context.urlSource === "option" ? given : (file.url ?? given);
  const isFromEnvironment = options.managementUrl === env.LAZARET_MANAGEMENT_URL;
  // An address of the management API goes with the broker that it was given for.
  const isFilesBroker =
    file.url === undefined || hostnamesOf(url).every((name) => hostnamesOf(file.url ?? "").includes(name));
  const inFile = isFilesBroker ? file.managementUrl : undefined;
  const managementUrl = (isFromEnvironment ? (inFile ?? options.managementUrl) : options.managementUrl) || undefined;
  const isPath = path !== undefined && file.db !== undefined && !/^[a-z][a-z\d+]*:\/\/|^:memory:$/i.test(file.db);
  return {
    ...file,
    url,
    managementUrl,
    // Beside the file, or a start from another folder would begin an empty archive.
    db: options.db ?? (isPath ? resolve(dirname(path), file.db ?? "") : file.db) ?? (env.LAZARET_DB || undefined),
    port: port === undefined ? file.port : Number(port),
    host: host ?? file.host,
    tokens: [...file.tokens, ...environmentTokens(env)],
  };
}

function hostnamesOf(urls: string): string[] {
  return urlsOf(parseNodes(urls)).map((url) => parseAddress(url).hostname);
}

function environmentTokens({ LAZARET_TOKEN: token }: Environment): Config["tokens"] {
  if (!token) return [];
  if (!tokenText.safeParse(token).success)
    refuse("LAZARET_TOKEN must be up to 512 ASCII characters, without spaces or line breaks.");
  return [{ name: TOKEN_NAMES.environment, role: "operator", sha256: sha256Of(token) }];
}

function refuse(message: string): never {
  throw new LazaretError("INVALID_INPUT", message);
}
