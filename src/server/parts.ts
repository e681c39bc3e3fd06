import type { FastifyRequest } from "fastify";
import type { Alerts } from "../alerts/alerts.js";
import type { Archive } from "../archive/database.js";
import { authorize, type Caller, grantsOf, mayKnowVhost, type Redactor, redactorOn, unmasked } from "../auth/caller.js";
import { parseReason } from "../auth/reason.js";
import type { Subject } from "../auth/scope.js";
import type { Sessions } from "../auth/sessions.js";
import type { Sso } from "../auth/sso/sso.js";
import type { TokenHash } from "../auth/tokens.js";
import { Jobs } from "../jobs/jobs.js";
import type { ReplayRules } from "../jobs/rules/rules.js";
import type { JobRunner } from "../jobs/runner.js";
import type { MessageFormats } from "../message/formats.js";
import type { Monitor } from "../monitor/monitor.js";
import type { Selection } from "../operations/filter/filter.js";
import { Operations, type ReadRequest } from "../operations/operations.js";
import type { Archivers } from "./archivers.js";
import type { ColdStorage } from "./cold-storage.js";
import type { ConcurrencyLimit } from "./concurrency-limit.js";
import type { Config } from "./config/config.js";
import type { Vhost } from "./config/vhosts.js";
import { type Looks, lookStore } from "./looks.js";
import { Refusal } from "./refusal.js";
import type { ApiSelection } from "./schemas/fields.js";
import { LIMITS } from "./schemas/limits.js";

/** What the routes work with. */
export interface Parts {
  config: Config;
  formats: MessageFormats;
  version: string;
  vhosts: readonly Vhost[];
  archive: Archive;
  archivers: Archivers;
  cold: ColdStorage;
  monitor: Monitor;
  alerts: Alerts;
  /** Its options are what the operations work on. */
  jobs: JobRunner;
  rules: ReplayRules;
  looks: Looks;
  keys: readonly TokenHash[];
  sessions: Sessions;
  sso: Sso;
  scans: ConcurrencyLimit;
  viewerRedactor: Redactor;
  /** Aborts when the service begins to stop. */
  closing: AbortSignal;
  /** Aborts then too, and when a reload replaces these parts. Work with no end of its own stops on it. */
  replaced: AbortSignal;
}

export type RequestCaller = Caller & Required<Pick<Caller, "vhosts" | "redactor">>;

/** Who has made a request. They see the service's own vhosts, and masks apply where they are no operator. */
export function callerOf({ config, vhosts, formats, viewerRedactor }: Parts, request: FastifyRequest): RequestCaller {
  const { caller } = request;
  const input = (["GET", "DELETE"].includes(request.method) ? request.query : request.body) as
    | { reason?: unknown }
    | null
    | undefined;
  const { name, role, grants } = caller;
  const operatorRedactor = unmasked(formats);
  const redactor = grantsOf(caller).every((grant) => grant.role === "operator") ? operatorRedactor : viewerRedactor;
  return {
    name,
    role,
    grants,
    vhosts: vhosts.map((vhost) => vhost.name),
    redactor,
    operatorRedactor,
    reason: parseReason(input?.reason),
    requireReason: config.requireReason,
  };
}

/** The masks for what a request shows of this queue. */
export function redactorOf(parts: Parts, request: FastifyRequest, subject: Subject): Redactor {
  return redactorOn(callerOf(parts, request), subject);
}

export function operationsOf(parts: Parts, request: FastifyRequest): Operations {
  return new Operations(parts.jobs.options, callerOf(parts, request));
}

export function jobsOf(parts: Parts, request: FastifyRequest): Jobs {
  return new Jobs(parts.jobs, callerOf(parts, request));
}

/** The service's vhosts in which the caller has a role on some queue. */
export function vhostsOf({ vhosts }: Parts, { caller }: FastifyRequest): Vhost[] {
  return vhosts.filter(({ name }) => mayKnowVhost(caller, name));
}

/** The vhost that a request names, or the only one that its caller has. */
export function vhostOf(parts: Parts, request: FastifyRequest, name: string | undefined): Vhost {
  const vhosts = vhostsOf(parts, request);
  const vhost = name === undefined && vhosts.length === 1 ? vhosts[0] : vhosts.find((each) => each.name === name);
  if (vhost) return vhost;
  const names = vhosts.map((each) => each.name).join(", ");
  const covered = names === "" ? "You have a role in none of this service's vhosts." : `This service covers: ${names}.`;
  throw name === undefined
    ? new Refusal("INVALID_INPUT", `Name the vhost. ${covered}`, "vhost")
    : new Refusal("NOT_FOUND", `There is no vhost "${name}" here. ${covered}`, "vhost");
}

/** Refuses any queue but a DLQ, so that no token can read or empty a work queue. */
export function checkIsDlq({ monitor }: Parts, vhost: Vhost, queue: string): void {
  const found = monitor.snapshot(vhost.name)?.dlqs.some(({ name }) => name === queue);
  if (found || vhost.watch.includes(queue) || vhost.archive.includes(queue)) return;
  throw new Refusal(
    "NOT_FOUND",
    `"${queue}" is not known as a dead-letter queue. If it is one, list it under "watch" in the config.`,
    "queue",
  );
}

/** A request's selection, as the operations take it. */
export function selectionOf({ where, search, since, limit, ids, group, groups }: ApiSelection): Selection {
  return {
    where,
    search,
    since,
    limit,
    ids,
    group: group === undefined ? groups : [group],
    deadlineMs: LIMITS.filterMs,
  };
}

/** The messages that a query is about: those in the archive, or those of a look. */
export function readRequestOf(
  parts: Parts,
  request: FastifyRequest,
  { vhost: name, queue, look: lookId, state }: Pick<ReadRequest, "queue" | "state"> & { vhost?: string; look?: string },
  selection: ApiSelection,
): ReadRequest {
  const vhost = vhostOf(parts, request, name).name;
  const caller = callerOf(parts, request);
  authorize(caller, "viewer", { vhost, queue });
  const look = lookId === undefined ? undefined : parts.looks.get(caller, lookId);
  if (look && (look.vhost !== vhost || look.queue !== queue)) {
    throw new Refusal("INVALID_INPUT", `That look is of another queue than "${queue}".`, "look");
  }
  const from = look && lookStore(look);
  return { vhost, queue, state, from, selection: selectionOf(selection), allowsEmptyGroup: true };
}
