import type { FastifyRequest } from "fastify";
import type { Alerts } from "../alerts/alerts.js";
import type { Archive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import { type Redactor, UNMASKED } from "../auth/redactor.js";
import { Refusal } from "../auth/refusal.js";
import type { SessionStore } from "../auth/sessions.js";
import type { TokenHash } from "../auth/tokens.js";
import type { Jobs } from "../jobs/jobs.js";
import type { Monitor } from "../monitor/monitor.js";
import type { Archivers } from "./archivers.js";
import type { ColdStorage } from "./cold-storage.js";
import type { ConcurrencyLimit } from "./concurrency-limit.js";
import type { Config } from "./config/config.js";
import type { Vhost } from "./config/vhosts.js";
import { archivedShelf } from "./shelves/archived.js";
import { lookedShelf } from "./shelves/looked.js";
import type { Looks } from "./shelves/looks.js";
import type { Shelf, StateChoice } from "./shelves/shelf.js";

/** What the routes work with. */
export interface Parts {
  config: Config;
  version: string;
  vhosts: readonly Vhost[];
  archive: Archive;
  archivers: Archivers;
  cold: ColdStorage;
  watcher: Monitor;
  alerts: Alerts;
  jobs: Jobs;
  looks: Looks;
  keys: readonly TokenHash[];
  sessions: SessionStore;
  scans: ConcurrencyLimit;
  viewersLens: Redactor;
  /** Aborts when the service begins to stop. */
  closing: AbortSignal;
}

export function redactorOf({ viewersLens }: Parts, { caller }: FastifyRequest): Redactor {
  return caller.role === "operator" ? UNMASKED : viewersLens;
}

export function vhostOf({ vhosts }: Parts, name: string | undefined): Vhost {
  const vhost = name === undefined && vhosts.length === 1 ? vhosts[0] : vhosts.find((each) => each.name === name);
  if (vhost) return vhost;
  const covered = `This service covers: ${vhosts.map((each) => each.name).join(", ")}.`;
  throw name === undefined
    ? new Refusal("INVALID_INPUT", `Name the vhost. ${covered}`, "vhost")
    : new Refusal("NOT_FOUND", `There is no vhost "${name}" here. ${covered}`, "vhost");
}

/** Whether the service may show what the archive holds for this place. A shared archive can hold other vhosts. */
export function covers({ vhosts }: Parts, { vhost }: { vhost: string | null }): boolean {
  return vhost === null || vhosts.some(({ name }) => name === vhost);
}

/** Refuses any queue but a DLQ, so that no token can read or empty a work queue. */
export function checkIsDlq({ watcher }: Parts, vhost: Vhost, queue: string): void {
  const found = watcher.snapshot(vhost.name)?.dlqs.some(({ name }) => name === queue);
  if (found || vhost.watch.includes(queue) || vhost.archive.includes(queue)) return;
  throw new Refusal(
    "NOT_FOUND",
    `"${queue}" is not known as a dead-letter queue. If it is one, list it under "watch" in the config.`,
    "queue",
  );
}

export function shelfOf(
  parts: Parts,
  request: FastifyRequest,
  { vhost, queue, look: lookId, state }: { vhost?: string; queue: string; look?: string; state: StateChoice },
): Shelf {
  const place: Place = { vhost: vhostOf(parts, vhost).name, queue };
  const lens = redactorOf(parts, request);
  if (lookId === undefined) return archivedShelf(parts.archive, place, state, lens);
  const look = parts.looks.get(lookId);
  if (look.vhost === place.vhost && look.queue === queue) return lookedShelf(look, lens);
  throw new Refusal("INVALID_INPUT", `That look is of another queue than "${queue}".`, "look");
}
