import { parseAddress } from "../amqp/address.js";
import type { TlsOptions } from "../amqp/connection.js";
import type { Duration } from "../duration.js";
import { checkKeys } from "../topology/keys.js";
import { checkShortString, refuse } from "../topology/values.js";
import { checkTimer } from "./options.js";
import { DEFAULT_LOGGER, type Logger } from "./reporter.js";

export interface ConnectOptions {
  /** Shown in the broker's list of connections. Default: "lazaret". */
  readonly name?: string;
  /** Default: warnings and errors go to the console. `false` logs nothing. */
  readonly logger?: Logger | false;
  readonly tls?: TlsOptions;
  /** The longest wait between two tries to reconnect. Default: "5s". */
  readonly maxReconnectDelay?: Duration;
  /** A publish or a move fails when it has had no answer for so long. Default: "30s". */
  readonly confirmTimeout?: Duration;
}

/** `connect`'s arguments, checked and with the defaults filled in. */
export interface ClientSettings {
  readonly urls: readonly string[];
  readonly name: string;
  readonly logger: Logger;
  readonly tls: TlsOptions | undefined;
  readonly maxDelayMs: number;
  readonly confirmTimeoutMs: number;
}

const OPTIONS = ["name", "logger", "tls", "maxReconnectDelay", "confirmTimeout"];
const TLS_OPTIONS = ["ca", "cert", "key", "pfx", "passphrase", "servername", "rejectUnauthorized", "minVersion"];
const SILENT: Logger = { info: () => {}, warn: () => {}, error: () => {} };

export function checkConnectOptions(url: string | readonly string[], options: ConnectOptions): ClientSettings {
  const urls = [url].flat();
  if (urls.length === 0) refuse("connect needs at least one URL.");
  for (const each of urls) parseAddress(each);
  checkKeys(options as unknown, OPTIONS, "connect");
  const { name = "lazaret", logger = DEFAULT_LOGGER, tls, maxReconnectDelay = "5s", confirmTimeout = "30s" } = options;
  if (tls !== undefined) checkKeys(tls as unknown, TLS_OPTIONS, "connect: tls");
  if (logger !== false && ![logger?.info, logger?.warn, logger?.error].every((log) => typeof log === "function")) {
    refuse("connect: logger must have info, warn and error methods, or be false.");
  }
  return {
    urls,
    name: checkShortString(name, "connect: name"),
    logger: logger || SILENT,
    tls,
    maxDelayMs: checkTimer(maxReconnectDelay, "connect: maxReconnectDelay"),
    confirmTimeoutMs: checkTimer(confirmTimeout, "connect: confirmTimeout"),
  };
}
