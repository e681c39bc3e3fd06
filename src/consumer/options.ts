import { parseAddress } from "../amqp/address.js";
import type { TlsOptions } from "../amqp/connection.js";
import { type Duration, LONGEST_TIMER_MS, parseDuration } from "../duration.js";
import { checkChoice, checkCount, checkKeys, checkShortString, refuse } from "../topology/validation.js";
import type { Message } from "./handler.js";
import { checkMiddleware, type Middleware } from "./middleware.js";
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

const CONNECT_OPTIONS = ["name", "logger", "tls", "maxReconnectDelay", "confirmTimeout"];
const TLS_OPTIONS = ["ca", "cert", "key", "pfx", "passphrase", "servername", "rejectUnauthorized", "minVersion"];
const SILENT: Logger = { info: () => {}, warn: () => {}, error: () => {} };

export function checkConnectOptions(url: string | readonly string[], options: ConnectOptions): ClientSettings {
  const urls = [url].flat();
  if (urls.length === 0) refuse("connect needs at least one URL.");
  for (const each of urls) parseAddress(each);
  checkKeys(options as unknown, CONNECT_OPTIONS, "connect");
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

export interface CircuitBreakerOptions {
  /** So many failures in a row pause the consumer. Permanent failures do not count. Default: 5. */
  readonly failures?: number;
  /** The rest before each probe. Default: "10s". */
  readonly cooldown?: Duration;
}

export interface ConsumeOptions<Body = unknown> {
  /** The most handlers that run at once. Default: 10, or `prefetch` if that is less. */
  readonly concurrency?: number;
  /** The most messages held at once, running or waiting. Default: twice `concurrency`. */
  readonly prefetch?: number;
  /** After this a handler's signal is aborted and its attempt has failed. Default: "30s". */
  readonly timeout?: Duration;
  /** "declare" (the default) makes the definition's queues. "existing" only checks that they are there. */
  readonly topology?: "declare" | "existing";
  /** Runs around the handler, the first outermost, within its timeout. Default: none. */
  readonly middleware?: readonly Middleware<Body>[];
  /** Marks errors of your own or of a library as permanent, so that they are parked without a retry. */
  readonly isPermanent?: (error: unknown) => boolean;
  /** Pauses on a run of failures, and resumes when a probe succeeds. Default: off. */
  readonly circuitBreaker?: boolean | CircuitBreakerOptions;
  /** Messages with the same key run one at a time, in their order, and a failure is retried in place. Default: off. */
  readonly orderBy?: (message: Message<Body>) => string;
  /** The broker's `consumer_timeout`, within which the retries of `orderBy` must end. Default: "30m". */
  readonly consumerTimeout?: Duration;
}

export interface BreakerSettings {
  readonly failures: number;
  readonly cooldownMs: number;
}

/** `ConsumeOptions`, checked and with the defaults filled in. */
export interface ConsumerSettings {
  readonly concurrency: number;
  readonly prefetch: number;
  readonly timeoutMs: number;
  readonly topology: "declare" | "existing";
  readonly middleware: readonly Middleware[];
  readonly isPermanent: ((error: unknown) => boolean) | undefined;
  readonly breaker: BreakerSettings | undefined;
  readonly orderBy: ((message: Message) => unknown) | undefined;
  readonly consumerTimeoutMs: number;
}

const MAX_PREFETCH = 65_535;
const CONSUME_OPTIONS = [
  "concurrency",
  "prefetch",
  "timeout",
  "topology",
  "isPermanent",
  "circuitBreaker",
  "middleware",
  "orderBy",
  "consumerTimeout",
];

export function checkConsumeOptions<Body>(options: ConsumeOptions<Body>, queue: string): ConsumerSettings {
  const where = `The consumer of "${queue}"`;
  checkKeys(options as unknown, CONSUME_OPTIONS, where);
  const { timeout = "30s", topology = "declare", isPermanent, circuitBreaker = false } = options;
  const count = (value: unknown, option: string): number => checkCount(value, `${where}: ${option}`, MAX_PREFETCH);
  const given = options.prefetch === undefined ? undefined : count(options.prefetch, "prefetch");
  const concurrency = count(options.concurrency ?? Math.min(10, given ?? 10), "concurrency");
  if (isPermanent !== undefined && typeof isPermanent !== "function")
    refuse(`${where}: isPermanent must be a function.`);
  const { orderBy, consumerTimeout = "30m" } = options;
  if (orderBy !== undefined && typeof orderBy !== "function") refuse(`${where}: orderBy must be a function.`);
  return {
    concurrency,
    prefetch: given ?? Math.min(2 * concurrency, MAX_PREFETCH),
    timeoutMs: checkTimer(timeout, `${where}: timeout`),
    topology: checkChoice(topology, ["declare", "existing"], `${where}: topology`),
    middleware: checkMiddleware(options.middleware ?? [], `${where}: middleware`),
    isPermanent,
    breaker: circuitBreaker === false ? undefined : checkBreaker(circuitBreaker, `${where}: circuitBreaker`),
    orderBy: orderBy as ConsumerSettings["orderBy"],
    consumerTimeoutMs: checkTimer(consumerTimeout, `${where}: consumerTimeout`),
  };
}

function checkBreaker(options: true | CircuitBreakerOptions, where: string): BreakerSettings {
  const given = options === true ? {} : options;
  checkKeys(given, ["failures", "cooldown"], where);
  return {
    failures: checkCount(given.failures ?? 5, `${where}.failures`),
    cooldownMs: checkTimer(given.cooldown ?? "10s", `${where}.cooldown`),
  };
}

/** The milliseconds of a duration that a timer will wait for. */
export function checkTimer(value: unknown, option: string, least = 1): number {
  const ms = parseDuration(value, option);
  return ms >= least && ms <= LONGEST_TIMER_MS ? ms : refuse(`${option} must be from "${least}ms" to "24d".`);
}

export interface CloseOptions {
  /** How long running handlers get to finish, before they are aborted and their messages given back. Default: "20s". */
  readonly timeout?: Duration;
}

/** The milliseconds that a `close` may wait. */
export function checkCloseOptions(options: CloseOptions): number {
  checkKeys(options as unknown, ["timeout"], "close");
  return checkTimer(options.timeout ?? "20s", "close: timeout", 0);
}
