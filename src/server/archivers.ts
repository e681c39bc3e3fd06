import type { Logger } from "pino";
import type { Archive } from "../archive/database.js";
import { Archiver, type ArchiverStatus } from "../operations/archiver/archiver.js";
import type { Vhost } from "./config/vhosts.js";

/** One archiver for each queue that the config names. */
export class Archivers {
  readonly #all: { vhost: string; queue: string; archiver: Archiver }[];

  constructor(archive: Archive, vhosts: readonly Vhost[], log: Logger) {
    this.#all = vhosts.flatMap(({ name: vhost, broker, archive: queues }) =>
      queues.map((queue) => {
        const onChange = ({ state, problem, warnings }: ArchiverStatus): void => {
          if (problem) log.error({ vhost, queue }, `Not archiving: ${problem.message}`);
          else log.info({ vhost, queue, warnings }, `The archiver is ${state}`);
        };
        return { vhost, queue, archiver: new Archiver(archive, broker, queue, { onChange }) };
      }),
    );
  }

  start(): void {
    for (const { archiver } of this.#all) archiver.start();
  }

  statuses(): (ArchiverStatus & { vhost: string; queue: string })[] {
    return this.#all.map(({ vhost, queue, archiver }) => ({ vhost, queue, ...archiver.status() }));
  }

  statusOf(vhost: string, queue: string): ArchiverStatus | undefined {
    return this.#all.find((one) => one.vhost === vhost && one.queue === queue)?.archiver.status();
  }

  /** Why one of them cannot store, if one cannot. */
  archiveProblem(): string | undefined {
    return this.statuses().find(({ problem }) => problem?.of === "archive")?.problem?.message;
  }

  async close(): Promise<void> {
    await Promise.all(this.#all.map(({ archiver }) => archiver.close()));
  }
}
