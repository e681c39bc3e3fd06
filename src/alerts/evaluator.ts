import { pruneAlerts, unfinishedAlerts } from "../archive/alerts.js";
import type { Archive } from "../archive/database.js";
import type { Logger } from "../consumer/reporter.js";
import { messageOf } from "../errors.js";
import type { Monitor, Picture } from "../monitor/monitor.js";
import { type Alert, isPending, parseAlert } from "./alert.js";
import type { AlertsConfig } from "./config.js";
import { type Masking, maskPicture } from "./masking.js";
import { oneLine } from "./notice.js";
import { type ChannelStatus, Outbox } from "./outbox.js";
import { dlqOf } from "./rules/rule.js";
import { Tracker } from "./tracker.js";

export interface AlertsOptions {
  config: AlertsConfig;
  archive: Archive;
  watcher: Monitor;
  /** Where people reach the console. It is asked at each sending, so it can follow a port that is chosen late. */
  publicUrl(): string | undefined;
  masking: Masking;
  logger: Logger;
}

const PRUNE_EVERY_MS = 3_600_000;
const CATCH_UP_EVERY_MS = 1000;

/** One instance's turn in charge of the alerts: it judges pictures, and tells the channels what starts and ends. */
export class AlertEvaluator {
  readonly #options: AlertsOptions;
  readonly #lost: AbortSignal;
  readonly #tracker: Tracker;
  readonly #outbox: Outbox;
  /** A newer picture of a vhost takes the place of one that has not been judged yet. */
  readonly #waiting = new Map<string, Picture>();
  /** By id, on a shared archive: any other that turns up there was handed over by another instance. */
  readonly #known = new Map<string, Alert>();
  #work: Promise<void> = Promise.resolve();
  #restored = false;
  #readAt = 0;
  #prunedAt = 0;
  #closed = false;

  /** After `lost` aborts it goes on from memory, since somebody has to report that the archive is down. */
  constructor(options: AlertsOptions, lost: AbortSignal) {
    this.#options = options;
    this.#lost = lost;
    this.#tracker = new Tracker(options.config);
    this.#outbox = new Outbox({ ...options, channels: options.config.channels, lost });
  }

  get firing(): Alert[] {
    return this.#tracker.firing;
  }

  get channels(): ChannelStatus[] {
    return this.#outbox.channels;
  }

  /** Takes up what an earlier turn left firing or undelivered. It does not fail where the archive is down. */
  open(): Promise<void> {
    this.#work = this.#restore();
    return this.#work;
  }

  /** Resolves when the picture has been judged. It never fails. */
  see(latest: Picture): Promise<void> {
    const { vhost } = latest;
    if (!this.#closed) this.#waiting.set(vhost, latest);
    this.#work = this.#work.then(async () => {
      const picture = this.#waiting.get(vhost);
      this.#waiting.delete(vhost);
      if (!picture) return;
      await this.#judge(picture).catch((error: unknown) => {
        this.#options.logger.error(`Cannot check the alert rules: ${messageOf(error)}`);
      });
    });
    return this.#work;
  }

  /** Stores what it did after `lost` aborted, and closes. Where the archive fails, so does this, and the desk goes on. */
  async handOver(options: { replace: boolean }): Promise<void> {
    // Between two pictures: what it judged or sent during the write, the next desk would do again.
    const stored = this.#work.then(async () => {
      await this.#outbox.handOver(options);
      this.#closed = true;
      this.#waiting.clear();
    });
    this.#work = stored.catch(() => {});
    await stored;
    await this.close();
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#waiting.clear();
    await this.#work;
    await this.#outbox.close();
  }

  async #judge(unmasked: Picture): Promise<void> {
    const { watcher, archive, masking, logger } = this.#options;
    const picture = await maskPicture(unmasked, masking);
    if (!this.#restored || this.#isCatchUpDue()) await this.#restore();
    // Until it is known what already fires, any other alert could be a second page for the same thing.
    const rules = this.#restored ? undefined : (["archiveUnreachable"] as const);
    const changed = this.#tracker.step({ picture, archive: watcher.archive }, rules);
    for (const alert of changed) {
      const { id, kind, endedAt, summary } = alert;
      if (archive.kind === "postgres") this.#known.set(id, alert);
      if (kind === "folded") continue;
      if (endedAt === null) logger.warn(`Alert: ${oneLine(summary, 1000)}`);
      else logger.info(`Resolved: ${oneLine(summary, 1000)}`);
    }
    await Promise.all(changed.map((alert) => this.#look(alert, picture)));
    await this.#outbox.post(changed);
    if (watcher.archive.ok && picture.at - this.#prunedAt > PRUNE_EVERY_MS) {
      this.#prunedAt = picture.at;
      await pruneAlerts(archive, picture.at);
    }
  }

  #isCatchUpDue(): boolean {
    const isShared = this.#options.archive.kind === "postgres";
    return isShared && !this.#lost.aborted && performance.now() - this.#readAt >= CATCH_UP_EVERY_MS;
  }

  /** Takes up the stored alerts that it does not know. One that doubles an alert of its own is ended. */
  async #restore(): Promise<void> {
    const { archive, config, watcher, logger } = this.#options;
    const now = Date.now();
    this.#readAt = performance.now();
    try {
      const stored = (await unfinishedAlerts(archive, now - config.storm.within)).map(parseAlert);
      this.#restored = true;
      const news = this.#learn(stored);
      if (news.length === 0) return;
      this.#outbox.resume(news);
      const ended = this.#tracker.restore(news, watcher.vhosts, now);
      await this.#outbox.post([...ended, ...news.filter(({ endedAt }) => endedAt === null)]);
    } catch (error) {
      if (!this.#restored) logger.error(`Cannot read the alerts of the last run: ${messageOf(error)}`);
    }
  }

  /** Gives those that are new, and forgets the finished ones that the archive no longer lists. */
  #learn(stored: readonly Alert[]): Alert[] {
    const news = stored.filter(({ id }) => !this.#known.has(id));
    const listed = new Set(stored.map(({ id }) => id));
    for (const [id, alert] of this.#known) {
      if (!listed.has(id) && alert.endedAt !== null && !isPending(alert)) this.#known.delete(id);
    }
    for (const alert of news) this.#known.set(alert.id, alert);
    return news;
  }

  /** Only for an alert that is about to be sent, and never at a queue that somebody else reads or has failed to read. */
  async #look(alert: Alert, picture: Picture): Promise<void> {
    const { config, watcher, masking, logger } = this.#options;
    const wanted = config.look && config.channels.length > 0 && alert.kind === "single" && alert.endedAt === null;
    const dlq = wanted && alert.failure === null ? dlqOf(picture, alert) : undefined;
    if (!dlq?.inBroker || dlq.archived || dlq.consumers !== 0) return;
    if (picture.stops.some(({ queue }) => queue === dlq.name)) return;
    try {
      alert.failure = await watcher.look(dlq.vhost, dlq.name, masking);
    } catch (error) {
      logger.warn(`Alert ${alert.id} goes out without its top failure. ${oneLine(messageOf(error), 1000)}`);
    }
  }
}
