import { createRequire } from "node:module";
import type { Logger } from "pino";
import { Alerts } from "../alerts/alerts.js";
import { viewerRedactor } from "../auth/mask/redactor.js";
import { Sessions, SharedSessions } from "../auth/sessions.js";
import { messageOf } from "../errors.js";
import { JobRunner } from "../jobs/runner.js";
import { Monitor } from "../monitor/monitor.js";
import { Archivers } from "./archivers.js";
import { ColdStorage } from "./cold-storage.js";
import { ConcurrencyLimit } from "./concurrency-limit.js";
import type { Vhost } from "./config/vhosts.js";
import { Looks } from "./looks.js";
import type { Parts } from "./parts.js";
import { LIMITS } from "./schemas/limits.js";

/** Makes the service's parts and connects them. It starts none. */
export function assemble(
  given: Pick<Parts, "config" | "vhosts" | "archive" | "keys" | "closing">,
  log: Logger,
  publicUrl: () => string | undefined,
): Parts {
  const { config, vhosts, archive, keys, closing } = given;
  const archivers = new Archivers(archive, vhosts, log);
  const monitor = new Monitor({
    ...{ archive, config: config.alerts, intervalMs: config.pollInterval },
    vhosts: vhosts.map((vhost) => ({ ...vhost.broker, queues: namedQueuesOf(vhost) })),
    archiveProblem: () => archivers.archiveProblem(),
  });
  logOutages(monitor, log);
  const masking = viewerRedactor(config.masks, archive);
  return {
    ...{ ...given, archivers, monitor },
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
      brokers: new Map(vhosts.map(({ name, broker }) => [name, broker])),
      onError: (error) => log.error(`A replay job met an error: ${messageOf(error)}`),
    }),
    cold: new ColdStorage(archive, config, masking, log),
    looks: new Looks(closing),
    sessions: archive.kind === "postgres" ? new SharedSessions(archive, keys) : new Sessions(),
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
