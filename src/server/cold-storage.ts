import type { Logger } from "pino";
import type { ColdDestination } from "../archive/cold.js";
import type { Archive } from "../archive/database.js";
import type { Redactor } from "../auth/caller.js";
import { MASKING_VERSION } from "../auth/mask/redactor.js";
import { s3Store } from "../cold-storage/s3.js";
import { searchStore } from "../cold-storage/search.js";
import { Shipper, type ShipperStatus } from "../cold-storage/shipper.js";
import type { ColdStore } from "../cold-storage/store.js";
import { messageOf } from "../errors.js";
import type { MessageFormats } from "../message/formats.js";
import { pause } from "../waiting.js";
import type { Config } from "./config/config.js";

/** The longest wait before an instance checks whether it can take over the shipping from another. */
const TAKE_OVER_MS = 5000;

/** One shipper for each cold store that the config names. */
export class ColdStorage {
  readonly #archive: Archive;
  readonly #all: { store: ColdStore; shipper: Shipper; intervalMs: number; log: Logger }[] = [];

  constructor(
    archive: Archive,
    { coldStorage: { s3, search }, masks, dialects }: Config,
    formats: MessageFormats,
    redactor: Redactor,
    log: Logger,
  ) {
    this.#archive = archive;
    if (s3) this.#add(s3Store(s3, formats), s3.interval, log);
    const masking = redactor.masks ? { ...masks, version: MASKING_VERSION } : masks;
    // A dialect changes a document's failure, and what the masks hide in it.
    const rules = dialects.length > 0 ? { ...masking, dialects } : masking;
    if (search) this.#add(searchStore(search, { rules, examine: redactor.examine }), search.interval, log);
  }

  /** The stores that retention has to wait for. */
  get destinations(): ColdDestination[] {
    return this.#all.map(({ store }) => store);
  }

  statuses(): ShipperStatus[] {
    return this.#all.map(({ shipper }) => shipper.status());
  }

  /** Ships to each store whenever no other instance does, until `signal` aborts. It never fails. */
  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(
      this.#all.map(async ({ store, shipper, intervalMs, log }) => {
        const ship = (lost: AbortSignal): Promise<void> => {
          log.info(`Copying dead letters to ${store.name}`);
          return shipper.run(AbortSignal.any([signal, lost]));
        };
        while (!signal.aborted) {
          await this.#archive
            .exclusively(`cold-${store.store}`, ship)
            .catch((error: unknown) => log.error(`Not copying to cold storage: ${messageOf(error)}`));
          await pause(Math.min(intervalMs, TAKE_OVER_MS), signal);
        }
      }),
    );
  }

  #add(store: ColdStore, intervalMs: number, parent: Logger): void {
    const log = parent.child({ store: store.store });
    const shipper = new Shipper(this.#archive, store, {
      intervalMs,
      onProblem({ problem, lag }) {
        const behind = { pending: lag?.pending, oldest: lag?.oldestAt && new Date(lag.oldestAt).toISOString() };
        if (problem === null) log.info(behind, "Cold storage takes dead letters again");
        else log.error(behind, `Cold storage is behind: ${problem}`);
      },
      onRefused: (ids, problem) =>
        log.error({ ids }, `Cold storage refuses dead letters, which stay in the archive: ${problem}`),
    });
    this.#all.push({ store, shipper, intervalMs, log });
  }
}
