import { setMaxListeners } from "node:events";
import { createRequire } from "node:module";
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
import { generatedKey, type TokenHash } from "../auth/tokens.js";
import { LazaretError, messageOf } from "../errors.js";
import type { ReplayRule } from "../jobs/rules/rule.js";
import { ReplayRules } from "../jobs/rules/rules.js";
import { JobRunner } from "../jobs/runner.js";
import type { NamedQueue } from "../monitor/followed-queues.js";
import { Monitor } from "../monitor/monitor.js";
import { resumeStops } from "../operations/archiver/attempts.js";
import { keepInArchive } from "../operations/store/archive.js";
import { Condition, within } from "../waiting.js";
import { buildApp } from "./app.js";
import { Archivers } from "./archivers.js";
import { type Background, runInBackground } from "./background.js";
import { ColdStorage } from "./cold-storage.js";
import { ConcurrencyLimit } from "./concurrency-limit.js";
import { type Config, DEFAULT_DB } from "./config/config.js";
import { loadFormats } from "./config/formats.js";
import { rulesOf } from "./config/replay-rules.js";
import { type Vhost, vhostsOf } from "./config/vhosts.js";
import { type Listener, listen } from "./listener.js";
import { Looks } from "./looks.js";
import { OpenRequests } from "./open-requests.js";
import type { Parts } from "./parts.js";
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
  /**
   * Goes on with the config that `read` gives, on the same socket and archive. It never fails: an error is logged, and
   * the old config stays in use. `undefined` if this call changed nothing.
   */
  reload(read: () => Config): Promise<Reloaded | undefined>;
  /** Settles the messages that are held, and stops. Unfinished jobs go on at the next start. */
  close(): Promise<void>;
}

type Reloaded = Pick<Service, "url" | "token">;
type Prepared = Pick<Parts, "config" | "formats" | "vhosts">;

/** All that is made from one reading of the config. A reload makes another, so no key needs code of its own. */
interface Generation {
  parts: Parts;
  app: FastifyInstance;
  log: Logger;
  keys: TokenHash[];
  generated?: TokenHash;
  replaced: AbortController;
  background?: Background;
}

/** How long requests wait at a reload for the alerts to be handed over, without which they would show none. */
const HOLD_REQUESTS_MS = 2000;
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
  const [closing, closed] = [new AbortController(), new AbortController()];
  setMaxListeners(0, closing.signal, closed.signal);
  // A mistake in a rule or a schema must show before the archive is opened.
  const first = await prepare(config, options, closed.signal);
  const archive = await openArchive(config.db ?? DEFAULT_DB);
  const requests = new OpenRequests();
  let listener: Listener | undefined;
  const urlOf = ({ pathPrefix }: Config): string => `${listener?.origin}${pathPrefix}`;

  /** Starts nothing, so whatever fails here leaves the running parts as they are. */
  async function build({ config, formats, vhosts }: Prepared, previous?: Parts): Promise<Generation> {
    const log = pino(
      { level: config.logLevel, base: null, timestamp: pino.stdTimeFunctions.isoTime },
      options.log ?? process.stderr,
    );
    for (const { broker } of vhosts) broker.keep = keepInArchive(archive);
    const keys: TokenHash[] = [...config.tokens];
    const replaced = new AbortController();
    setMaxListeners(0, replaced.signal);
    const parts = assemble(
      { config, formats, vhosts, archive, keys, closing: closing.signal, replaced: replaced.signal },
      log,
      () => config.publicUrl ?? urlOf(config),
    );
    // Requests that are under way hold these.
    if (previous) Object.assign(parts, { looks: previous.looks, scans: previous.scans });
    const app = buildApp(parts, log);
    requests.follow(app, parts);
    await app.ready();
    return { parts, app, log, keys, replaced };
  }

  /** The last step that can fail, or a failure after it would take the token's one showing with it. */
  async function generateToken(next: Generation, renew: boolean): Promise<string | undefined> {
    if (next.keys.length > 0 || next.parts.config.sso) return undefined;
    const { key, token } = await generatedKey(archive, renew);
    next.keys.push(key);
    next.generated = key;
    return token;
  }

  /** Stops the running parts and starts the next, in one step. */
  function switchTo(next: Generation, previous?: Generation): void {
    previous?.replaced.abort();
    if (previous) next.parts.monitor.inherit(previous.parts.monitor);
    next.parts.archivers.start(previous?.parts.archivers);
    next.background = runInBackground(next.parts, next.generated, next.log, previous?.background);
    requests.allowOnly(next.parts);
    running = next;
    serving = within(HOLD_REQUESTS_MS, next.background.ready).then(() => running.app);
  }

  const started = new Condition();
  let serving: Promise<FastifyInstance> | undefined;
  let running: Generation;
  let token: string | undefined;
  try {
    running = await build(first);
    listener = await listen(config, async () => {
      await started.until(() => serving !== undefined);
      return serving ?? running.app;
    });
    const { ids = [], actor = LAZARET } = options.resume ?? {};
    const isOurs = (stop: Place): boolean => first.vhosts.some(({ name }) => name === stop.vhost);
    for (const warning of await resumeStops(archive, ids, actor, isOurs)) running.log.warn(warning);
    token = await generateToken(running, options.newToken === true);
  } catch (error) {
    await listener?.close();
    await archive.close();
    throw error;
  }
  switchTo(running);
  started.notify();
  const { monitor } = running.parts;
  const polled = new Condition();
  monitor.on("snapshot", () => polled.notify());
  await running.background?.ready;
  await polled.until(() => monitor.snapshots().length === first.vhosts.length, FIRST_POLL_MS);
  running.log.info({ url: urlOf(config), archive: archive.name, vhosts: monitor.vhosts }, "Started");

  async function reload(read: () => Config): Promise<Reloaded | undefined> {
    if (closing.signal.aborted) return undefined;
    let next: Generation;
    let token: string | undefined;
    let keys: string[];
    try {
      const wanted = read();
      const { host, port, db } = config;
      next = await build(await prepare({ ...wanted, host, port, db }, options, closed.signal), running.parts);
      keys = await checkRestartKeys(wanted, config, listener?.origin ?? "");
      if (closing.signal.aborted) return undefined;
      token = await generateToken(next, false);
    } catch (error) {
      running.log.error(`The config was not reloaded, and the old one stays in use: ${messageOf(error)}`);
      return undefined;
    }
    switchTo(next, running);
    await serving;
    const url = urlOf(next.parts.config);
    if (keys.length > 0) next.log.warn({ keys }, `These keys change only at a restart: ${keys.join(", ")}`);
    next.log.info({ url, vhosts: next.parts.monitor.vhosts }, "Reloaded the config");
    return { url, token };
  }

  let reloading: Promise<Reloaded | undefined> = Promise.resolve(undefined);
  let isReloadWaiting = false;
  function reloadInTurn(read: () => Config): Promise<Reloaded | undefined> {
    // The one that waits has not read the file yet, so it will see this change too.
    if (isReloadWaiting) return reloading.then(() => undefined);
    isReloadWaiting = true;
    reloading = reloading.then(() => {
      isReloadWaiting = false;
      return reload(read);
    });
    return reloading;
  }

  async function stop(): Promise<void> {
    closing.abort();
    await Promise.all([listener?.close(), reloading]);
    const { parts, app, log, replaced, background } = running;
    replaced.abort();
    await Promise.all([
      app.close(),
      parts.looks.settled(),
      parts.archivers.close(),
      ...(background?.ended.values() ?? []),
    ]);
    closed.abort();
    await archive.close();
    log.info("Stopped");
  }
  let stopping: Promise<void> | undefined;
  return { url: urlOf(config), token, reload: reloadInTurn, close: () => (stopping ??= stop()) };
}

/** Reads the files that the config names, and checks what its schema cannot. */
async function prepare(config: Config, options: ServiceOptions, closed: AbortSignal): Promise<Prepared> {
  const vhosts = vhostsOf(config, options.tls, closed);
  const formats = await loadFormats(config, options.configFolder ?? ".");
  replayRulesOf(config, vhosts);
  for (const { broker } of vhosts) broker.formats = formats;
  return { config, formats, vhosts };
}

function replayRulesOf({ replayRules }: Config, vhosts: readonly Vhost[]): ReplayRule[] {
  return rulesOf(
    replayRules,
    vhosts.map(({ name, configured }) => ({ name, archive: configured.archive })),
  );
}

/** Gives the changed keys that need a restart. It fails where that restart would, so the mistake shows now. */
async function checkRestartKeys(wanted: Config, running: Config, origin: string): Promise<string[]> {
  const keys = (["host", "port", "db"] as const).filter((key) => wanted[key] !== running[key]);
  if (keys.includes("host") || keys.includes("port")) {
    // The port that this service holds will be free by then.
    const port = wanted.port === Number(new URL(origin).port || 80) ? 0 : wanted.port;
    await (await listen({ host: wanted.host, port }, () => new Promise(() => {}))).close();
  }
  if (keys.includes("db")) await (await openArchive(wanted.db ?? DEFAULT_DB)).close();
  return keys;
}

/** Makes the service's parts and connects them. It starts none. */
export function assemble(
  given: Pick<Parts, "config" | "formats" | "vhosts" | "archive" | "keys" | "closing" | "replaced">,
  log: Logger,
  publicUrl: () => string | undefined,
): Parts {
  const { config, formats, vhosts, archive, keys, closing } = given;
  const rules = new ReplayRules({ archive, formats, rules: replayRulesOf(config, vhosts) });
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
  followQueues(monitor, vhosts, archivers, log);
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

function namedQueuesOf({ configured: { archive, watch } }: Vhost): NamedQueue[] {
  // Where a name is in both, the later entry counts.
  return [...watch.map((name) => ({ name, archived: false })), ...archive.map((name) => ({ name, archived: true }))];
}

/** Keeps each vhost's `archive` and `watch`, and the archivers, in step with what the patterns take. */
function followQueues(monitor: Monitor, vhosts: readonly Vhost[], archivers: Archivers, log: Logger): void {
  monitor.on("queues", (name, queues, notices) => {
    for (const { level, queue, text } of notices) log[level]({ vhost: name, queue }, text);
    for (const vhost of vhosts.filter((each) => each.name === name)) {
      vhost.archive = queues.filter(({ archived }) => archived).map((queue) => queue.name);
      vhost.watch = queues.filter(({ archived }) => !archived).map((queue) => queue.name);
    }
    archivers.follow();
  });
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
