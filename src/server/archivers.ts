import { setMaxListeners } from "node:events";
import type { Logger } from "pino";
import type { Archive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import { Archiver, type ArchiverStatus } from "../operations/archiver/archiver.js";
import { pause } from "../waiting.js";
import type { Vhost } from "./config/vhosts.js";

/** Between two starts. Hundreds of logins at once would time out at the broker. */
const START_GAP_MS = 20;

interface Running extends Place {
  archiver: Archiver;
  /** What its predecessor said before a reload. It is shown until this one has started, so readiness does not flicker. */
  inherited: ArchiverStatus | undefined;
}

/** One archiver for each queue that is archived now. */
export class Archivers {
  readonly #archive: Archive;
  readonly #vhosts: readonly Vhost[];
  readonly #log: Logger;
  readonly #running = new Map<string, Running>();
  /** The archivers that are still storing what they hold. A queue's next one waits for that. */
  #ending = new Map<string, Promise<unknown>>();
  readonly #closing = new AbortController();
  #nextStartAt = 0;
  #isOpen = false;

  constructor(archive: Archive, vhosts: readonly Vhost[], log: Logger) {
    this.#archive = archive;
    this.#vhosts = vhosts;
    this.#log = log;
    setMaxListeners(0, this.#closing.signal);
  }

  /** `previous` are those of the config before a reload. They are closed, and each queue goes on when its own has. */
  start(previous?: Archivers): void {
    const inherited = new Map(previous?.statuses().map((status) => [keyOf(status), status]));
    if (previous) {
      void previous.close();
      this.#ending = previous.#ending;
    }
    this.#isOpen = true;
    this.follow();
    for (const [key, running] of this.#running) running.inherited = inherited.get(key);
  }

  /** Starts and ends archivers, so that they are those of each vhost's `archive`. */
  follow(): void {
    if (!this.#isOpen) return;
    const wanted = new Set<string>();
    for (const vhost of this.#vhosts) {
      for (const queue of vhost.archive) {
        const key = keyOf({ vhost: vhost.name, queue });
        wanted.add(key);
        if (!this.#running.has(key)) void this.#begin(key, vhost, queue);
      }
    }
    for (const key of this.#running.keys()) if (!wanted.has(key)) this.#end(key);
  }

  statuses(): (ArchiverStatus & Place)[] {
    return [...this.#running.values()].map((one) => ({ ...statusOf(one), vhost: one.vhost, queue: one.queue }));
  }

  statusOf(vhost: string, queue: string): ArchiverStatus | undefined {
    const running = this.#running.get(keyOf({ vhost, queue }));
    return running && statusOf(running);
  }

  /** Why one of them cannot store, if one cannot. */
  archiveProblem(): string | undefined {
    return this.statuses().find(({ problem }) => problem?.of === "archive")?.problem?.message;
  }

  async close(): Promise<void> {
    this.#isOpen = false;
    for (const key of this.#running.keys()) this.#end(key);
    this.#closing.abort();
    await Promise.all(this.#ending.values());
  }

  async #begin(key: string, { name: vhost, broker }: Vhost, queue: string): Promise<void> {
    const onChange = ({ state, problem, warnings }: ArchiverStatus): void => {
      if (problem) this.#log.error({ vhost, queue }, `Not archiving: ${problem.message}`);
      else this.#log.info({ vhost, queue, warnings }, `The archiver is ${state}`);
    };
    const archiver = new Archiver(this.#archive, broker, queue, { onChange });
    this.#running.set(key, { vhost, queue, archiver, inherited: undefined });
    await this.#ending.get(key);
    const now = performance.now();
    const startAt = Math.max(now, this.#nextStartAt);
    this.#nextStartAt = startAt + START_GAP_MS;
    if (startAt > now) await pause(startAt - now, this.#closing.signal);
    // An archiver that was closed in the meantime does nothing.
    archiver.start();
  }

  #end(key: string): void {
    const ended = Promise.all([this.#ending.get(key), this.#running.get(key)?.archiver.close()]).then(() => {
      if (this.#ending.get(key) === ended) this.#ending.delete(key);
    });
    this.#running.delete(key);
    this.#ending.set(key, ended);
  }
}

function statusOf({ archiver, inherited }: Running): ArchiverStatus {
  const status = archiver.status();
  return status.state === "starting" && inherited ? { ...inherited, archived: 0, merged: 0 } : status;
}

function keyOf({ vhost, queue }: Place): string {
  return JSON.stringify([vhost, queue]);
}
