import { once } from "node:events";
import { listAlerts, unfinishedAlerts } from "../archive/alerts.js";
import type { Picture } from "../monitor/monitor.js";
import { pause } from "../waiting.js";
import { type Alert, parseAlert } from "./alert.js";
import { SEVERITIES } from "./config.js";
import { AlertEvaluator, type AlertsOptions } from "./evaluator.js";
import type { ChannelStatus } from "./outbox.js";

export type { Alert, AlertDelivery, TopFailure } from "./alert.js";
export type { AlertsOptions, ChannelStatus };

export interface AlertPage {
  alerts: Alert[];
  /** For the next page. Null on the last. */
  cursor: string | null;
}

/** Between two tries for the lock. Whoever has lost it hurries, since only it knows what was sent meanwhile. */
const TRY_EVERY_MS = { following: 1000, cutOff: 250 };

/** The service's alerts. Of the instances that share an archive, one judges and sends, and the rest show what it stores. */
export class Alerts {
  readonly #options: AlertsOptions;
  readonly #closing = new AbortController();
  /** While this instance is in charge, and after that until it reaches the archive again. */
  #desk: AlertEvaluator | undefined;
  /** What fires, for the times without a desk. */
  #stored: Alert[] = [];
  #running: Promise<void> | undefined;

  constructor(options: AlertsOptions) {
    this.#options = options;
  }

  /** Takes up what an earlier run left firing or undelivered. It does not fail where the archive is down. */
  async start(): Promise<void> {
    const { watcher } = this.#options;
    await new Promise<void>((onSettled) => {
      this.#running = this.#run(onSettled);
    });
    watcher.on("picture", this.#onPicture);
    await Promise.all(watcher.snapshots().map((picture) => this.#desk?.see(picture)));
  }

  /** The most severe first, then the oldest. Those folded into a storm are among them. */
  firing(): Alert[] {
    const rank = ({ severity }: Alert): number => SEVERITIES.indexOf(severity);
    return (this.#desk?.firing ?? this.#stored).toSorted((a, b) => rank(b) - rank(a) || a.startedAt - b.startedAt);
  }

  /** Firing and ended alerts, the latest first. Fails with INVALID_INPUT for a cursor that it did not give. */
  async history({ limit, cursor }: { limit: number; cursor?: string | undefined }): Promise<AlertPage> {
    const page = await listAlerts(this.#options.archive, limit, cursor);
    return { alerts: page.contents.map(parseAlert), cursor: page.cursor };
  }

  /** Since this instance last took charge. All zero while another is in charge. */
  channels(): ChannelStatus[] {
    const idle = { pending: 0, sent: 0, retried: 0, failed: 0, error: null };
    return this.#desk?.channels ?? this.#options.config.channels.map(({ name, type }) => ({ name, type, ...idle }));
  }

  /** What is undelivered stays in the archive for the next run. Close the archive after this. */
  async close(): Promise<void> {
    this.#options.watcher.off("picture", this.#onPicture);
    this.#closing.abort();
    await this.#running;
  }

  readonly #onPicture = (picture: Picture): void => void this.#desk?.see(picture);

  /** Calls `onSettled` whenever it has found out whether this instance is in charge, or has failed to. */
  async #run(onSettled: () => void): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        const led = await this.#options.archive.exclusively("alerts", (lost) => this.#lead(lost, onSettled));
        if (!led) await this.#follow();
      } catch {
        // The watcher reports an archive that is down.
      }
      onSettled();
      await pause(this.#desk ? TRY_EVERY_MS.cutOff : TRY_EVERY_MS.following, signal);
    }
    await this.#desk?.close();
  }

  async #lead(lost: AbortSignal, onOpen: () => void): Promise<true> {
    const { archive, logger } = this.#options;
    // By way of the archive even to itself, since another instance may have been in charge in between.
    await this.#desk?.handOver({ replace: true });
    const desk = new AlertEvaluator(this.#options, lost);
    this.#desk = desk;
    await desk.open();
    if (archive.kind === "postgres") logger.info("This instance sends the alerts");
    onOpen();
    const over = AbortSignal.any([lost, this.#closing.signal]);
    if (!over.aborted) await once(over, "abort");
    // Before the lock goes, so that the next instance finds every delivery recorded.
    if (!lost.aborted) await desk.close();
    return true;
  }

  async #follow(): Promise<void> {
    const { archive, logger } = this.#options;
    if (this.#desk) {
      await this.#desk.handOver({ replace: false });
      this.#stored = this.firing();
      this.#desk = undefined;
      logger.info("Another instance sends the alerts");
    }
    const unfinished = (await unfinishedAlerts(archive, Date.now())).map(parseAlert);
    this.#stored = unfinished.filter(({ endedAt }) => endedAt === null);
  }
}
