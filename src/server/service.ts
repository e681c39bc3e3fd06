import { setMaxListeners } from "node:events";
import { createRequire } from "node:module";
import { type AddressInfo, isIPv6 } from "node:net";
import type { FastifyInstance } from "fastify";
import { type DestinationStream, type Logger, pino } from "pino";
import { Alerts } from "../alerts/alerts.js";
import type { TlsOptions } from "../amqp/connection.js";
import { openArchive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import { type Caller, LAZARET } from "../auth/caller.js";
import { viewerRedactor } from "../auth/mask/redactor.js";
import { Sessions } from "../auth/sessions.js";
import { Sso } from "../auth/sso/sso.js";
import { followGeneratedKey, generatedKey, type TokenHash } from "../auth/tokens.js";
import { LazaretError, messageOf } from "../errors.js";
import { ReplayRules } from "../jobs/rules/rules.js";
import { runRules } from "../jobs/rules/run.js";
import { JobRunner } from "../jobs/runner.js";
import { Monitor } from "../monitor/monitor.js";
import { resumeStops } from "../operations/archiver/attempts.js";
import { keepInArchive } from "../operations/store/archive.js";
import { Condition } from "../waiting.js";
import { buildApp } from "./app.js";
import { Archivers } from "./archivers.js";
import { ColdStorage } from "./cold-storage.js";
import { ConcurrencyLimit } from "./concurrency-limit.js";
import { type Config, DEFAULT_DB } from "./config/config.js";
import { loadFormats } from "./config/formats.js";
import { rulesOf } from "./config/replay-rules.js";
import { type Vhost, vhostsOf } from "./config/vhosts.js";
import { Looks } from "./looks.js";
import type { Parts } from "./parts.js";
import { keepRetention } from "./retention.js";
import { LIMITS } from "./schemas/limits.js";

export interface ServiceOptions {
  /** For the broker and its management API. */
  tls?: TlsOptions;
  /** Where the files that the config names are looked for. Default: the working directory. */
  configFolder?: string;
  /** Replace the generated token. */
  newToken?: boolean;
  /** The stops to resume at the start, and who the action log says did it. */
  resume?: { ids: readonly string[]; actor: Caller };
  /** Where the log's JSON lines go. Default: standard error. */
  log?: DestinationStream;
}

export interface Service {
  /** With the path prefix, and without a slash at the end. */
  url: string;
  /** Only where one was generated just now. It cannot be learned again. */
  token?: string;
  /** Settles the messages that are held, and stops. Unfinished jobs go on at the next start. */
  close(): Promise<void>;
}

/** So that the first request finds the queues, unless the broker is slow to answer. */
const FIRST_POLL_MS = 3000;

/** Starts everything, whether or not the broker answers. `configSchema.parse` makes a `Config`. */
export async function startService(config: Config, options: ServiceOptions = {}): Promise<Service> {
  if (options.newToken && (config.tokens.length > 0 || config.sso)) {
    throw new LazaretError(
      "INVALID_INPUT",
      "--new-token is for a service without tokens of its own or single sign-on. Change LAZARET_TOKEN, or the config's tokens.",
    );
  }
  const log = pino(
    { level: config.logLevel, base: null, timestamp: pino.stdTimeFunctions.isoTime },
    options.log ?? process.stderr,
  );
  const [closing, closed] = [new AbortController(), new AbortController()];
  setMaxListeners(0, closing.signal, closed.signal);
  const vhosts = vhostsOf(config, options.tls, closed.signal);
  const formats = await loadFormats(config, options.configFolder ?? ".");
  // A mistake in a rule must show before the archive is opened.
  rulesOf(config.replayRules, vhosts);
  const archive = await openArchive(config.db ?? DEFAULT_DB);
  for (const { broker } of vhosts) {
    broker.keep = keepInArchive(archive);
    broker.formats = formats;
  }
  const keys: TokenHash[] = [...config.tokens];
  let url: string | undefined;
  const parts = assemble(
    { config, formats, vhosts, archive, keys, closing: closing.signal },
    log,
    () => config.publicUrl ?? url,
  );
  const { archivers, monitor, alerts, jobs, looks, cold } = parts;
  const app = buildApp(parts, log);

  let generated: { key: TokenHash; token?: string } | undefined;
  try {
    url = await listen(app, config);
    const { ids = [], actor = LAZARET } = options.resume ?? {};
    const isOurs = (stop: Place): boolean => vhosts.some(({ name }) => name === stop.vhost);
    for (const warning of await resumeStops(archive, ids, actor, isOurs)) log.warn(warning);
    // Only now, or a start that fails would take the token's one showing with it.
    if (keys.length === 0 && !config.sso) generated = await generatedKey(archive, options.newToken === true);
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
    runRules(parts.rules.context, jobs, closing.signal, (error) =>
      log.error(`A replay rule met an error: ${messageOf(error)}`),
    ),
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

/** Makes the service's parts and connects them. It starts none. */
export function assemble(
  given: Pick<Parts, "config" | "formats" | "vhosts" | "archive" | "keys" | "closing">,
  log: Logger,
  publicUrl: () => string | undefined,
): Parts {
  const { config, formats, vhosts, archive, keys, closing } = given;
  const rules = new ReplayRules({ archive, formats, rules: rulesOf(config.replayRules, vhosts) });
  const archivers = new Archivers(archive, vhosts, log);
  const monitor = new Monitor({
    archive,
    config: config.alerts,
    replayRules: rules,
    intervalMs: config.pollInterval,
    vhosts: vhosts.map((vhost) => ({ ...vhost.broker, queues: namedQueuesOf(vhost) })),
    archiveProblem: () => archivers.archiveProblem(),
  });
  logOutages(monitor, log);
  const masking = viewerRedactor(config.masks, archive, formats);
  return {
    ...given,
    archivers,
    rules,
    monitor,
    version: (createRequire(import.meta.url)("../../package.json") as { version: string }).version,
    alerts: new Alerts({
      config: config.alerts,
      archive,
      monitor,
      publicUrl,
      redactor: masking,
      logger: log,
    }),
    jobs: new JobRunner({
      archive,
      formats,
      approvals: config.approvals,
      brokers: new Map(vhosts.map(({ name, broker }) => [name, broker])),
      onError: (error) => log.error(`A replay job met an error: ${messageOf(error)}`),
    }),
    cold: new ColdStorage(archive, config, formats, masking, log),
    looks: new Looks(closing),
    sessions: new Sessions(archive, keys, config.sso),
    sso: new Sso({ archive, settings: config.sso, closing, redirectUri: () => `${publicUrl()}/` }),
    scans: new ConcurrencyLimit(LIMITS.scans, "scans"),
    viewerRedactor: masking,
  };
}

function namedQueuesOf({ archive, watch }: Vhost): { name: string; archived: boolean }[] {
  return [...new Set([...archive, ...watch])].map((name) => ({ name, archived: archive.includes(name) }));
}

/** At once, where an alert would wait to see whether the outage lasts. */
function logOutages(monitor: Monitor, log: Logger): void {
  const down = new Set<string>();
  monitor.on("snapshot", ({ vhost, broker, management }) => {
    for (const [what, health] of [
      ["broker", broker],
      ["management API", management],
    ] as const) {
      const key = `${what} ${vhost}`;
      if (health?.ok && down.delete(key)) log.info({ vhost }, `The ${what} answers again`);
      if (health?.ok !== false || down.has(key)) continue;
      down.add(key);
      log.warn({ vhost }, health.error ?? `The ${what} does not answer`);
    }
  });
}
