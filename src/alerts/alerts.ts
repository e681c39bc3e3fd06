import { once } from "node:events";
import { listAlerts, unfinishedAlerts } from "../archive/alerts.js";
import type { BrokerSnapshot } from "../monitor/snapshot.js";
import { pause } from "../waiting.js";
import { type Alert, parseAlert } from "./alert.js";
import { SEVERITIES } from "./config.js";
import { AlertEvaluator, type AlertsOptions } from "./evaluator.js";
import type { ChannelStatus } from "./notifier.js";
import { Snoozes } from "./snoozes.js";

/**
 * The wait between two tries for the lock. An instance that lost the lock tries more often, because only it knows which
 * notifications it has sent since.
 */
const TRY_EVERY_MS = { following: 1000, cutOff: 250 };

/**
 * The service's alerts. Of the instances that share an archive, the one that holds the lock (the leader) evaluates the
 * rules and sends notifications. The others show the alerts that it stores.
 */
export class Alerts {
  readonly #options: AlertsOptions;
  readonly #snoozes: Snoozes;
  readonly #closing = new AbortController();
  /** Set while this instance leads, and after it has lost the lock until it can write to the archive again. */
  #evaluator: AlertEvaluator | undefined;
  /** The firing alerts as last read from the archive, shown while another instance leads. */
  #stored: Alert[] = [];
  #running: Promise<void> | undefined;

  constructor(options: AlertsOptions) {
    this.#options = options;
    this.#snoozes = new Snoozes(options.archive);
  }

  /** Resumes the alerts that an earlier run left firing or undelivered. It does not fail if the archive is down. */
  async start(): Promise<void> {
    const { monitor } = this.#options;
    await new Promise<void>((onSettled) => {
      this.#running = this.#run(onSettled);
    });
    monitor.on("snapshot", this.#onSnapshot);
    await Promise.all(monitor.snapshots().map((snapshot) => this.#evaluator?.submit(snapshot)));
  }

  /** The most severe first, then the oldest. Those folded into a storm are among them. */
  firing(): Alert[] {
    const rank = ({ severity }: Alert): number => SEVERITIES.indexOf(severity);
    return (this.#evaluator?.firing ?? this.#stored).toSorted((a, b) => rank(b) - rank(a) || a.startedAt - b.startedAt);
  }

  /**
   * A page of firing and ended alerts, the latest first. Fails with INVALID_INPUT for a cursor that it did not give.
   */
  async history(
    {
      limit,
      cursor,
    }: {
      limit: number;
      cursor?: string;
    },
    isVisible?: (alert: Alert) => boolean,
  ): Promise<{ alerts: Alert[]; cursor: string | null }> {
    const keep = isVisible && ((content: string): boolean => isVisible(parseAlert(content)));
    const page = await listAlerts(this.#options.archive, limit, cursor, keep);
    return { alerts: page.contents.map(parseAlert), cursor: page.cursor };
  }

  /** The snoozes, whichever instance stored them. While the archive is down, those that were last read. */
  async snoozes(): Promise<Snoozes> {
    if (this.#options.monitor.archive.ok) await this.#snoozes.refresh();
    return this.#snoozes;
  }

  /** Counted since this instance last became the leader. All zero while another one leads. */
  channels(): ChannelStatus[] {
    const idle = { pending: 0, sent: 0, retried: 0, failed: 0, error: null };
    return (
      this.#evaluator?.channels ?? this.#options.config.channels.map(({ name, type }) => ({ name, type, ...idle }))
    );
  }

  /** What is undelivered stays in the archive for the next run. Close the archive after this. */
  async close(): Promise<void> {
    this.#options.monitor.off("snapshot", this.#onSnapshot);
    this.#closing.abort();
    await this.#running;
  }

  readonly #onSnapshot = (snapshot: BrokerSnapshot): void => void this.#evaluator?.submit(snapshot);

  /** Competes for the lock until closed. Calls `onSettled` after each try, whether it won, lost or failed. */
  async #run(onSettled: () => void): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        const led = await this.#options.archive.exclusively("alerts", (lost) => this.#lead(lost, onSettled));
        if (!led) await this.#follow();
      } catch {
        // The monitor reports an archive that is down.
      }
      onSettled();
      await pause(this.#evaluator ? TRY_EVERY_MS.cutOff : TRY_EVERY_MS.following, signal);
    }
    await this.#evaluator?.close();
  }

  async #lead(lost: AbortSignal, onOpen: () => void): Promise<true> {
    const { archive, logger } = this.#options;
    // The old evaluator's state goes through the archive, since another instance may have led in the meantime.
    await this.#evaluator?.handOver({ replace: true });
    const evaluator = new AlertEvaluator(this.#options, lost);
    this.#evaluator = evaluator;
    await evaluator.open();
    if (archive.kind === "postgres") logger.info("This instance sends the alerts");
    onOpen();
    const over = AbortSignal.any([lost, this.#closing.signal]);
    if (!over.aborted) await once(over, "abort");
    // Closes before the lock is released, so that the next leader finds every delivery recorded.
    if (!lost.aborted) await evaluator.close();
    return true;
  }

  async #follow(): Promise<void> {
    const { archive, logger } = this.#options;
    if (this.#evaluator) {
      await this.#evaluator.handOver({ replace: false });
      this.#stored = this.firing();
      this.#evaluator = undefined;
      logger.info("Another instance sends the alerts");
    }
    const unfinished = (await unfinishedAlerts(archive, Date.now())).map(parseAlert);
    this.#stored = unfinished.filter(({ endedAt }) => endedAt === null);
  }
}
