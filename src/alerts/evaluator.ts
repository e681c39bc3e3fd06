import { pruneAlerts, unfinishedAlerts } from "../archive/alerts.js";
import type { Archive } from "../archive/database.js";
import { pruneSnoozes } from "../archive/snoozes.js";
import type { Redactor } from "../auth/caller.js";
import type { Logger } from "../consumer/reporter.js";
import { messageOf } from "../errors.js";
import type { Monitor } from "../monitor/monitor.js";
import { type BrokerSnapshot, type TopFailure, topFailureOf } from "../monitor/snapshot.js";
import { type Alert, isPending, parseAlert } from "./alert.js";
import { oneLine } from "./channels/channel.js";
import type { AlertsConfig } from "./config.js";
import type { ChannelStatus } from "./notifier.js";
import { Outbox } from "./outbox.js";
import { isUnrouted, takes } from "./routing.js";
import { dlqOf } from "./rules/rule.js";
import { Snoozes } from "./snoozes.js";
import { Tracker } from "./tracker.js";

export interface AlertsOptions {
  config: AlertsConfig;
  archive: Archive;
  monitor: Monitor;
  /** The console's address. It is read for each notification, since the port may be chosen after start-up. */
  publicUrl(): string | undefined;
  /** A viewer's. Alerts leave the service, so they show no more of a failure than a viewer may see. */
  redactor: Redactor;
  logger: Logger;
}

const PRUNE_EVERY_MS = 3_600_000;
const CATCH_UP_EVERY_MS = 1000;

/**
 * Applies the alert rules to each snapshot, and passes the alerts that start or end to the outbox. One evaluator lasts
 * for one period in which this instance is the leader.
 */
export class AlertEvaluator {
  readonly #options: AlertsOptions;
  readonly #lost: AbortSignal;
  readonly #tracker: Tracker;
  readonly #outbox: Outbox;
  readonly #snoozes: Snoozes;
  /** The snapshots that are yet to be evaluated, by vhost. A newer one replaces an older one. */
  readonly #waiting = new Map<string, BrokerSnapshot>();
  /** This evaluator's alerts by id. Any other that appears in a shared archive was handed over by another instance. */
  readonly #known = new Map<string, Alert>();
  #work: Promise<void> = Promise.resolve();
  #restored = false;
  #readAt = 0;
  #prunedAt = 0;
  #closed = false;

  /**
   * `lost` aborts when the lock is lost. Evaluation then goes on from memory, so that an archive outage is reported.
   */
  constructor(options: AlertsOptions, lost: AbortSignal) {
    this.#options = options;
    this.#lost = lost;
    const snoozes = new Snoozes(options.archive);
    this.#snoozes = snoozes;
    this.#tracker = new Tracker(options.config, (alert) => snoozes.of(alert) !== undefined);
    this.#outbox = new Outbox({ ...options, channels: options.config.channels, snoozes, lost });
  }

  get firing(): Alert[] {
    return this.#tracker.firing;
  }

  get channels(): ChannelStatus[] {
    return this.#outbox.channels;
  }

  /** Resumes the alerts that an earlier leader left firing or undelivered. It does not fail if the archive is down. */
  open(): Promise<void> {
    this.#work = this.#restore();
    return this.#work;
  }

  /** Resolves when the snapshot has been evaluated. It never fails. */
  submit(latest: BrokerSnapshot): Promise<void> {
    const { vhost } = latest;
    if (!this.#closed) this.#waiting.set(vhost, latest);
    this.#work = this.#work.then(async () => {
      const snapshot = this.#waiting.get(vhost);
      this.#waiting.delete(vhost);
      if (!snapshot) return;
      await this.#evaluate(snapshot).catch((error: unknown) => {
        this.#options.logger.error(`Cannot check the alert rules: ${messageOf(error)}`);
      });
    });
    return this.#work;
  }

  /** Stores the changes made since the lock was lost, and closes. If the archive fails, it rejects and stays open. */
  async handOver(options: { replace: boolean }): Promise<void> {
    // Runs between two evaluations, because the next leader would repeat anything evaluated or sent during the write.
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

  async #evaluate(unmasked: BrokerSnapshot): Promise<void> {
    const { monitor, archive, redactor, logger } = this.#options;
    const snapshot = await maskSnapshot(withoutRetries(unmasked), redactor);
    if (!this.#restored || this.#isCatchUpDue()) await this.#restore();
    else if (monitor.archive.ok && !this.#lost.aborted) await this.#snoozes.refresh();
    // Until the stored alerts have been read, any other rule could page someone twice for the same problem.
    const rules = this.#restored ? undefined : (["archiveUnreachable"] as const);
    const changed = this.#tracker.step({ snapshot, archive: monitor.archive }, rules);
    for (const alert of changed) {
      const { id, kind, endedAt, summary } = alert;
      if (archive.kind === "postgres") this.#known.set(id, alert);
      if (kind === "folded") continue;
      if (endedAt === null) logger.warn(`Alert${this.#whyUnsent(alert)}: ${oneLine(summary, 1000)}`);
      else logger.info(`Resolved: ${oneLine(summary, 1000)}`);
    }
    await Promise.all(changed.map((alert) => this.#look(alert, snapshot)));
    await this.#outbox.post([...new Set([...changed, ...this.#outbox.dueAgain(this.firing)])]);
    if (monitor.archive.ok && snapshot.at - this.#prunedAt > PRUNE_EVERY_MS) {
      this.#prunedAt = snapshot.at;
      await pruneAlerts(archive, snapshot.at);
      if (this.#restored) await pruneSnoozes(archive, snapshot.at);
    }
  }

  #whyUnsent(alert: Alert): string {
    if (this.#snoozes.of(alert)) return " (snoozed)";
    return isUnrouted(this.#options.config.channels, alert) ? " (no channel takes it)" : "";
  }

  #isCatchUpDue(): boolean {
    const isShared = this.#options.archive.kind === "postgres";
    return isShared && !this.#lost.aborted && performance.now() - this.#readAt >= CATCH_UP_EVERY_MS;
  }

  /** Adopts the stored alerts that it does not know yet. One that duplicates an alert of its own is ended. */
  async #restore(): Promise<void> {
    const { archive, config, monitor, logger } = this.#options;
    const now = Date.now();
    this.#readAt = performance.now();
    try {
      const stored = (await unfinishedAlerts(archive, now - config.storm.within)).map(parseAlert);
      await this.#snoozes.read();
      this.#restored = true;
      const added = this.#learn(stored);
      if (added.length === 0) return;
      this.#outbox.resume(added);
      const ended = this.#tracker.restore(added, monitor.vhosts, now);
      await this.#outbox.post([...ended, ...added.filter(({ endedAt }) => endedAt === null)]);
    } catch (error) {
      if (!this.#restored) logger.error(`Cannot read the alerts of the last run: ${messageOf(error)}`);
    }
  }

  /** Returns the alerts that were not known before, and forgets finished ones that the archive no longer lists. */
  #learn(stored: readonly Alert[]): Alert[] {
    const added = stored.filter(({ id }) => !this.#known.has(id));
    const listed = new Set(stored.map(({ id }) => id));
    for (const [id, alert] of this.#known) {
      if (!listed.has(id) && alert.endedAt !== null && !isPending(alert)) this.#known.delete(id);
    }
    for (const alert of added) this.#known.set(alert.id, alert);
    return added;
  }

  /**
   * Peeks at a watched queue to add the top failure to an alert that is about to be sent. It leaves alone a queue that
   * has consumers, or whose reading was stopped after failed attempts.
   */
  async #look(alert: Alert, snapshot: BrokerSnapshot): Promise<void> {
    const { config, monitor, redactor, logger } = this.#options;
    const isSent = config.channels.some((channel) => takes(channel, alert)) && !this.#snoozes.of(alert);
    const wanted = config.look && isSent && alert.kind === "single" && alert.endedAt === null;
    const dlq = wanted && alert.failure === null ? dlqOf(snapshot, alert) : undefined;
    if (!dlq?.inBroker || dlq.archived || dlq.consumers !== 0) return;
    if (snapshot.stops.some(({ queue }) => queue === dlq.name)) return;
    try {
      alert.failure = await monitor.look(dlq.vhost, dlq.name, redactor);
    } catch (error) {
      logger.warn(`Alert ${alert.id} goes out without its top failure. ${oneLine(messageOf(error), 1000)}`);
    }
  }
}

/** A copy of `snapshot` that does not count the dead letters which a replay rule will still retry. */
function withoutRetries(snapshot: BrokerSnapshot): BrokerSnapshot {
  return { ...snapshot, dlqs: snapshot.dlqs.map((dlq) => ({ ...dlq, ...dlq.withoutRetries })) };
}

/** A copy of `snapshot` with the archive's failures masked. A failure that cannot be masked is left out. */
async function maskSnapshot(snapshot: BrokerSnapshot, redactor: Redactor): Promise<BrokerSnapshot> {
  const mask = async (failure: TopFailure | null, queue: string): Promise<TopFailure | null> => {
    const group = failure && (await redactor.group(failure, { vhost: snapshot.vhost, queue }).catch(() => null));
    return group && topFailureOf(group, failure.count);
  };
  const masked: BrokerSnapshot = { ...snapshot, dlqs: [], newGroups: [] };
  for (const dlq of snapshot.dlqs) {
    masked.dlqs.push(dlq.inArchive ? { ...dlq, topFailure: await mask(dlq.topFailure, dlq.name) } : dlq);
  }
  for (const group of snapshot.newGroups) {
    masked.newGroups.push({ ...group, failure: await mask(group.failure, group.queue) });
  }
  return masked;
}
