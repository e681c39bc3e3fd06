import { expect } from "vitest";
import { cli } from "../support/cli.js";
import { until } from "../support/until.js";
import { DLQ, type Shop, type Store } from "./shop.js";

export interface Selection {
  where?: string;
  search?: string;
  group?: string;
  since?: string;
  limit?: number;
}

interface ReplayReport {
  selected: number;
  replayed: number;
  failed: number;
  skipped: number;
  reasons: { reason: string; count: number }[];
}

/**
 * One way to reach the operations. Where it refuses the input (exit 2, status 400 or 409, or a failed job), a method
 * rejects with an error whose message starts with "Refused: ".
 */
export interface Driver {
  name: string;
  store: Store;
  /** The message ids, the oldest first. */
  select(shop: Shop, selection: Selection): Promise<string[]>;
  /** The message ids, in the order of the lines. */
  export(shop: Shop, selection: Selection): Promise<string[]>;
  /** A dry run, or a job that is not started. */
  plan(shop: Shop, selection: Selection): Promise<ReplayReport>;
  /** It sends canaries only if it is given their wait. */
  replay(shop: Shop, selection: Selection, canaryWaitMs?: number): Promise<ReplayReport>;
  /** How many were discarded. */
  discard(shop: Shop, selection: Selection): Promise<number>;
}

export const liveCli = cliDriver("the CLI on a live queue", "queue");
export const archivedCli = cliDriver("the CLI on the archive", "archive");
export const archivedService = serviceDriver("the service on an archived queue", "archive");
export const watchedService = serviceDriver("the service on a watched queue", "queue");
export const DRIVERS = [liveCli, archivedCli, archivedService, watchedService];

/** Not among `DRIVERS`, since each of their cases costs a process. */
export const archivedRemoteCli = cliDriver("the CLI through the service, on an archived queue", "archive", true);
export const watchedRemoteCli = cliDriver("the CLI through the service, on a watched queue", "queue", true);

function cliDriver(name: string, store: Store, isRemote = false): Driver {
  async function run(shop: Shop, command: string, selection: Selection, ...flags: string[]) {
    const selecting = Object.entries(selection).flatMap(([key, value]) => [`--${key}`, String(value)]);
    const archived = store === "archive" ? ["--archived", ...(isRemote ? [] : ["--db", shop.db])] : [];
    const vhost = isRemote ? ["--vhost", shop.place.vhost] : [];
    const ended = await cli(
      [command, DLQ, ...archived, ...vhost, ...selecting, ...flags],
      isRemote ? shop.remote : shop.access,
    );
    if (ended.code === 2) throw refusal(ended.json?.error.message ?? ended.stderr);
    // Exit 1 says that some of the selection was left undone.
    const isUndone = flags.includes("--yes") && ended.json?.failed + ended.json?.skipped > 0;
    expect(ended.code, ended.stdout + ended.stderr).toBe(isUndone ? 1 : 0);
    return ended;
  }
  return {
    name,
    store,
    select: async (shop, selection) => messageIds((await run(shop, "peek", selection, "--json")).json),
    export: async (shop, selection) => exportedIds((await run(shop, "export", selection)).stdout),
    plan: async (shop, selection) => (await run(shop, "replay", selection, "--dry-run", "--json")).json,
    async replay(shop, selection, canaryWaitMs) {
      const canary = canaryWaitMs === undefined ? [] : ["--canary", "--canary-wait", `${canaryWaitMs}ms`];
      return (await run(shop, "replay", selection, ...canary, "--yes", "--json")).json;
    },
    discard: async (shop, selection) => (await run(shop, "discard", selection, "--yes", "--json")).json.discarded,
  };
}

function serviceDriver(name: string, store: Store): Driver {
  async function read(shop: Shop, path: string, query: object) {
    const look = store === "queue" ? { look: (await shop.api.post("/api/looks", shop.place)).id } : {};
    return shop.api.get(path, { ...shop.place, ...look, ...query }).catch(asRefusal);
  }
  const list = (shop: Shop, selection: Selection) => read(shop, "/api/messages", { ...selection, order: "oldest" });
  const orAll = (selection: Selection) => (Object.keys(selection).length > 0 ? selection : { all: true });
  return {
    name,
    store,
    select: async (shop, selection) => messageIds(await list(shop, selection)),
    export: async (shop, selection) => exportedIds(await read(shop, "/api/export", selection)),
    plan: async (shop, selection) => (await planJob(shop, { selection: orAll(selection) })).plan.report,
    async replay(shop, selection, canaryWaitMs) {
      const { id } = await planJob(shop, { selection: orAll(selection) });
      await shop.api.post(`/api/jobs/${id}/start`, { canary: canaryWaitMs !== undefined, canaryWaitMs });
      const { report, canaries } = await doneJob(shop, id);
      return { ...report, canaries };
    },
    async discard(shop, selection) {
      // In a watched queue, the messages to discard are those that a look shows.
      const chosen =
        store === "queue" ? { ids: (await list(shop, selection)).messages.map(({ id }) => id) } : orAll(selection);
      return (await shop.api.post("/api/discards", { ...shop.place, selection: chosen }).catch(asRefusal)).count;
    },
  };
}

type Service = Pick<Shop, "api" | "place">;

/** Gives the job once it is planned. It sends no canaries unless its start asks for them. */
export async function planJob(service: Service, request: object) {
  const { api, place } = service;
  const { id } = await api.post("/api/jobs", { ...place, canary: false, ...request }).catch(asRefusal);
  const job = await jobWhen(service, id, ({ state }) => state !== "planning");
  if (job.state === "failed") throw refusal(job.problem);
  return job;
}

/** Waits for a job to end, and checks that it ran to its end. */
export async function doneJob(service: Service, id: string) {
  const job = await jobWhen(service, id, ({ finishedAt }) => finishedAt);
  if (job.state === "failed") throw refusal(job.problem);
  expect(job).toMatchObject({ state: "done", problem: null });
  return job;
}

export function jobWhen({ api }: Service, id: string, condition: (job) => unknown) {
  return until(async () => {
    const job = await api.get(`/api/jobs/${id}`);
    return condition(job) && job;
  }, `job ${id} to meet ${condition}`);
}

function messageIds({ messages }): string[] {
  return messages.map(({ messageId }) => messageId);
}

function exportedIds(lines: string): string[] {
  return lines.split("\n").flatMap((line) => (line ? JSON.parse(line).properties.messageId : []));
}

function refusal(message: string) {
  return new Error(`Refused: ${message}`);
}

function asRefusal(error: Error): never {
  throw /^40[09] /.test(error.message) ? refusal(error.message) : error;
}
