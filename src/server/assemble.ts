import { createRequire } from "node:module";
import type { Logger } from "pino";
import { Alerts } from "../alerts/alerts.js";
import { viewerRedactor } from "../auth/redactor.js";
import { Sessions } from "../auth/sessions.js";
import { SharedSessions } from "../auth/shared-sessions.js";
import { messageOf } from "../errors.js";
import { Jobs } from "../jobs/jobs.js";
import { Monitor } from "../monitor/monitor.js";
import { Archivers } from "./archivers.js";
import { ColdStorage } from "./cold-storage.js";
import { ConcurrencyLimit } from "./concurrency-limit.js";
import type { Vhost } from "./config/vhosts.js";
import type { Parts } from "./parts.js";
import { LIMITS } from "./schemas/limits.js";
import { Looks } from "./shelves/looks.js";

/** Makes the service's parts and connects them. It starts none. */
export function assemble(
  given: Pick<Parts, "config" | "vhosts" | "archive" | "keys" | "closing">,
  log: Logger,
  publicUrl: () => string | undefined,
): Parts {
  const { config, vhosts, archive, keys, closing } = given;
  const archivers = new Archivers(archive, vhosts, log);
  const watcher = new Monitor({
    ...{ archive, config: config.alerts, intervalMs: config.pollInterval },
    vhosts: vhosts.map((vhost) => ({ ...vhost.broker, queues: namedQueuesOf(vhost) })),
    archiveProblem: () => archivers.archiveProblem(),
  });
  logOutages(watcher, log);
  const masking = viewerRedactor(config.masks, archive);
  return {
    ...{ ...given, archivers, watcher },
    version: (createRequire(import.meta.url)("../../package.json") as { version: string }).version,
    alerts: new Alerts({
      config: config.alerts,
      archive,
      monitor: watcher,
      publicUrl,
      redactor: masking,
      logger: log,
    }),
    jobs: new Jobs({
      archive,
      brokers: new Map(vhosts.map(({ name, broker }) => [name, broker])),
      onError: (error) => log.error(`A replay job met an error: ${messageOf(error)}`),
    }),
    cold: new ColdStorage(archive, config, masking, log),
    looks: new Looks(archive, closing),
    sessions: archive.kind === "postgres" ? new SharedSessions(archive, keys) : new Sessions(),
    scans: new ConcurrencyLimit(LIMITS.scans, "scans"),
    viewersLens: masking,
  };
}

function namedQueuesOf({ archive, watch }: Vhost): { name: string; archived: boolean }[] {
  return [...new Set([...archive, ...watch])].map((name) => ({ name, archived: archive.includes(name) }));
}

/** At once, where an alert would wait to see whether the outage lasts. */
function logOutages(watcher: Monitor, log: Logger): void {
  const down = new Set<string>();
  watcher.on("snapshot", ({ vhost, broker, management }) => {
    for (const [what, reach] of [
      ["broker", broker],
      ["management API", management],
    ] as const) {
      const key = `${what} ${vhost}`;
      if (reach?.ok && down.delete(key)) log.info({ vhost }, `The ${what} answers again`);
      if (reach?.ok !== false || down.has(key)) continue;
      down.add(key);
      log.warn({ vhost }, reach.error ?? `The ${what} does not answer`);
    }
  });
}
