import { type StoredAlert, saveAlerts } from "../archive/alerts.js";
import type { Archive } from "../archive/database.js";
import { within } from "../waiting.js";
import { type Alert, type AlertDelivery, isPending } from "./alert.js";
import type { ChannelConfig } from "./config.js";
import { type ChannelStatus, Notifier, type NotifierOptions } from "./notifier.js";
import { isUnrouted, takes } from "./routing.js";

interface OutboxOptions extends Omit<NotifierOptions, "onAttempt"> {
  archive: Archive;
  channels: readonly ChannelConfig[];
  /** Aborts when the lock is lost. Another instance may then own the stored alerts, so only `handOver` writes them. */
  lost: AbortSignal;
}

const SAVE_WAIT_MS = 5000;
const CLOSE_GRACE_MS = 3000;

/**
 * Stores alerts in the archive and sends them. A change is stored before it is sent, so that a restart neither loses
 * nor repeats it. If the archive fails, the change is still sent, from memory, and stored later.
 */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #notifiers: Notifier[];
  readonly #unsaved = new Set<Alert>();
  #saving: Promise<void> = Promise.resolve();

  constructor(options: OutboxOptions) {
    this.#options = options;
    const onAttempt = (alert: Alert): Promise<void> => this.#save([alert]);
    this.#notifiers = options.channels.map((channel) => new Notifier(channel, { ...options, onAttempt }));
  }

  get channels(): ChannelStatus[] {
    return this.#notifiers.map((notifier) => notifier.status);
  }

  /** Queues again what an earlier run left undelivered, in the order in which it was queued. */
  resume(alerts: readonly Alert[]): void {
    const notifications = alerts.flatMap((alert) => alert.deliveries.map((delivery) => ({ alert, delivery })));
    const pending = notifications.filter(({ delivery }) => delivery.state === "pending");
    for (const { alert, delivery } of pending.sort((a, b) => a.delivery.queuedAt - b.delivery.queuedAt)) {
      const notifier = this.#notifierOf(delivery);
      notifier?.add({ alert, delivery });
      if (notifier) continue;
      Object.assign(delivery, { state: "failed", error: "The channel is no longer in the config." });
      this.#unsaved.add(alert);
    }
  }

  /** Stores these alerts and any whose saving failed earlier, then queues the notifications that each channel lacks. */
  async post(alerts: readonly Alert[]): Promise<void> {
    const notifications = alerts.flatMap((alert) =>
      this.#newDeliveries(alert).map((delivery) => ({ alert, delivery })),
    );
    for (const { alert, delivery } of notifications) alert.deliveries.push(delivery);
    for (const alert of alerts) {
      if (alert.endedAt === null) alert.unrouted = isUnrouted(this.#options.channels, alert) || undefined;
    }
    await this.#save(alerts);
    for (const notification of notifications) this.#notifierOf(notification.delivery)?.add(notification);
  }

  /** The firing alerts whose snooze has ended, and that a channel has not been told of since. */
  dueAgain(firing: readonly Alert[]): Alert[] {
    const { snoozes } = this.#options;
    return firing.filter((alert) => snoozes.endedAt(alert) !== undefined && this.#newDeliveries(alert).length > 0);
  }

  async close(): Promise<void> {
    await Promise.all(this.#notifiers.map((notifier) => notifier.close(CLOSE_GRACE_MS)));
    await this.#save([]);
  }

  /**
   * Stops sending, and stores the changes since the lock was lost. If the archive fails, it rejects and sending
   * resumes.
   */
  async handOver({ replace }: { replace: boolean }): Promise<void> {
    await within(CLOSE_GRACE_MS, Promise.all(this.#notifiers.map((notifier) => notifier.hold())));
    await this.#saving;
    try {
      await saveAlerts(this.#options.archive, [...this.#unsaved].map(storedOf), { replace });
    } catch (error) {
      for (const notifier of this.#notifiers) notifier.release();
      throw error;
    }
  }

  /**
   * The deliveries that an alert still needs. Its end goes only to the channels that were sent its start, and is
   * ordered after the start even if the clock was set back.
   */
  #newDeliveries(alert: Alert): AlertDelivery[] {
    const { endedAt, deliveries } = alert;
    const event = endedAt === null ? "firing" : "resolved";
    const dueAt = Date.now();
    const queuedAt = Math.max(dueAt, ...deliveries.map((delivery) => delivery.queuedAt));
    return this.#options.channels
      .filter((channel) => {
        const told = deliveries.filter((delivery) => delivery.channel === channel.name);
        if (event === "firing") return takes(channel, alert) && this.#needsStart(alert, told);
        return told.length > 0 && told.every((delivery) => delivery.event === "firing");
      })
      .map(({ name }) => ({ channel: name, event, state: "pending", attempts: 0, queuedAt, dueAt, error: null }));
  }

  /** A start is sent once, and once more after each snooze. A folded alert is sent only after a snooze. */
  #needsStart(alert: Alert, told: readonly AlertDelivery[]): boolean {
    const { snoozes } = this.#options;
    if (snoozes.of(alert)) return false;
    const snoozedUntil = snoozes.endedAt(alert);
    if (snoozedUntil === undefined) return alert.kind !== "folded" && told.length === 0;
    return told.every(({ queuedAt }) => queuedAt < snoozedUntil);
  }

  #notifierOf(delivery: AlertDelivery): Notifier | undefined {
    return this.#notifiers.find(({ channel }) => channel.name === delivery.channel);
  }

  /** Never fails, and never waits long: the monitor reports an archive that is down. */
  async #save(alerts: readonly Alert[]): Promise<void> {
    for (const alert of alerts) this.#unsaved.add(alert);
    this.#saving = this.#saving.then(async () => {
      if (this.#options.lost.aborted) return;
      const batch = [...this.#unsaved];
      this.#unsaved.clear();
      await saveAlerts(this.#options.archive, batch.map(storedOf)).catch(() => {
        for (const alert of batch) this.#unsaved.add(alert);
      });
    });
    await within(SAVE_WAIT_MS, this.#saving);
  }
}

function storedOf(alert: Alert): StoredAlert {
  return { ...alert, undelivered: isPending(alert), content: JSON.stringify(alert) };
}
