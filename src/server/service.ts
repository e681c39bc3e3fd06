import { setMaxListeners } from "node:events";
import { type AddressInfo, isIPv6 } from "node:net";
import type { FastifyInstance } from "fastify";
import { type DestinationStream, pino } from "pino";
import type { TlsOptions } from "../amqp/connection.js";
import { openArchive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import type { TokenHash } from "../auth/tokens.js";
import { followGeneratedKey, generatedKey } from "../auth/tokens.js";
import { LazaretError, messageOf } from "../errors.js";
import { resumeStops } from "../operations/archiver/attempts.js";
import { keepInArchive } from "../operations/store/archive.js";
import { Condition } from "../waiting.js";
import { buildApp } from "./app.js";
import { assemble } from "./assemble.js";
import { type Config, DEFAULT_DB } from "./config/config.js";
import { vhostsOf } from "./config/vhosts.js";
import { keepRetention } from "./retention.js";

export interface ServiceOptions {
  /** For the broker and its management API. */
  tls?: TlsOptions;
  /** Replace the generated token. */
  newToken?: boolean;
  /** The stops to resume at the start, and who the action log says did it. */
  resume?: { ids: readonly string[]; actor: string };
  /** Where the log's JSON lines go. Default: standard error. */
  log?: DestinationStream;
}

export interface Service {
  /** With the path prefix, and without a slash at the end. */
  url: string;
  /** Only where one was generated just now. It cannot be learned again. */
  token?: string;
  /** Settles the messages in hand, and stops. Unfinished jobs go on at the next start. */
  close(): Promise<void>;
}

/** So that the first request finds the queues, unless the broker is slow to answer. */
const FIRST_POLL_MS = 3000;

/** Starts everything, whether or not the broker answers. `configSchema.parse` makes a `Config`. */
export async function startService(config: Config, options: ServiceOptions = {}): Promise<Service> {
  if (options.newToken && config.tokens.length > 0) {
    throw new LazaretError(
      "INVALID_INPUT",
      "--new-token is for a service without tokens of its own. Change LAZARET_TOKEN, or the config's tokens.",
    );
  }
  const log = pino(
    { level: config.logLevel, base: null, timestamp: pino.stdTimeFunctions.isoTime },
    options.log ?? process.stderr,
  );
  const [closing, closed] = [new AbortController(), new AbortController()];
  setMaxListeners(0, closing.signal, closed.signal);
  const vhosts = vhostsOf(config, options.tls, closed.signal);
  const archive = await openArchive(config.db ?? DEFAULT_DB);
  for (const { broker } of vhosts) broker.keep = keepInArchive(archive);
  const keys: TokenHash[] = [...config.tokens];
  let url: string | undefined;
  const parts = assemble(
    { config, vhosts, archive, keys, closing: closing.signal },
    log,
    () => config.publicUrl ?? url,
  );
  const { archivers, monitor, alerts, jobs, looks, cold } = parts;
  const app = buildApp(parts, log);

  let generated: { key: TokenHash; token?: string } | undefined;
  try {
    url = await listen(app, config);
    const { ids = [], actor = "" } = options.resume ?? {};
    const isOurs = (stop: Place): boolean => vhosts.some(({ name }) => name === stop.vhost);
    for (const warning of await resumeStops(archive, ids, actor, isOurs)) log.warn(warning);
    // Only now, or a start that fails would take the token's one showing with it.
    if (keys.length === 0) generated = await generatedKey(archive, options.newToken === true);
    if (generated) keys.push(generated.key);
  } catch (error) {
    await app.close();
    await archive.close();
    throw error;
  }

  const polled = new Condition();
  monitor.on("snapshot", () => polled.notify());
  await alerts.start();
  monitor.start();
  archivers.start();
  jobs.start();
  const upkeep = Promise.all([
    keepRetention(archive, config.retention, cold.destinations, log, closing.signal),
    cold.run(closing.signal),
    generated && archive.kind === "postgres" && followGeneratedKey(archive, generated.key, closing.signal),
  ]);
  await polled.until(() => monitor.snapshots().length === vhosts.length, FIRST_POLL_MS);
  log.info({ url, archive: archive.name, vhosts: monitor.vhosts }, "Started");

  async function stop(): Promise<void> {
    closing.abort();
    await Promise.all([app.close(), looks.settled(), jobs.close(), archivers.close(), monitor.close(), upkeep]);
    await alerts.close();
    closed.abort();
    await archive.close();
    log.info("Stopped");
  }
  let stopping: Promise<void> | undefined;
  return { url, token: generated?.token, close: () => (stopping ??= stop()) };
}

async function listen(app: FastifyInstance, { host, port, pathPrefix }: Config): Promise<string> {
  await app.ready();
  await app.listen({ host, port }).catch((cause: unknown) => {
    throw new LazaretError(
      "INVALID_INPUT",
      `Cannot listen on ${host}, port ${port}: ${messageOf(cause)}. Choose another with --port or --host.`,
      { cause },
    );
  });
  const reachable = host === "0.0.0.0" || host === "::" ? "localhost" : isIPv6(host) ? `[${host}]` : host;
  return `http://${reachable}:${(app.server.address() as AddressInfo).port}${pathPrefix}`;
}
