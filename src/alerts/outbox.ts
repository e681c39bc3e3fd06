import { type StoredAlert, saveAlerts } from "../archive/alerts.js";
import type { Archive } from "../archive/database.js";
import type { Logger } from "../consumer/reporter.js";
import { within } from "../waiting.js";
import { type Alert, type AlertDelivery, isPending } from "./alert.js";
import { type ChannelConfig, SEVERITIES } from "./config.js";
import { Notifier, type PendingNotification } from "./notifier.js";
import type { SendOutcome } from "./send.js";

/** How a channel has fared since the service started. */
export interface ChannelStatus {
  name: string;
  type: ChannelConfig["type"];
  pending: number;
  sent: number;
  retried: number;
  failed: number;
  /** Why the last attempt failed, if it did. */
  error: string | null;
}

export interface OutboxOptions {
  archive: Archive;
  channels: readonly ChannelConfig[];
  publicUrl(): string | undefined;
  logger: Logger;
  /** Once it aborts, another instance may be in charge of the stored alerts, and only `handOver` writes them. */
  lost: AbortSignal;
}

const SAVE_WAIT_MS = 5000;
const CLOSE_GRACE_MS = 3000;

/**
 * Keeps alerts in the archive and sends them. A change is stored before it is sent, so that a restart neither loses nor
 * repeats it. Where the archive fails it is sent all the same, from memory, and stored later.
 */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #couriers = new Map<
    string,
    { courier: Notifier; tally: Omit<ChannelStatus, "name" | "type" | "pending"> }
  >();
  readonly #unsaved = new Set<Alert>();
  #saving: Promise<void> = Promise.resolve();

  constructor(options: OutboxOptions) {
    this.#options = options;
    const onAttempt = (parcel: PendingNotification, outcome: SendOutcome): Promise<void> =>
      this.#attempted(parcel, outcome);
    for (const channel of options.channels) {
      const courier = new Notifier(channel, { publicUrl: options.publicUrl, onAttempt });
      this.#couriers.set(channel.name, { courier, tally: { sent: 0, retried: 0, failed: 0, error: null } });
    }
  }

  get channels(): ChannelStatus[] {
    return [...this.#couriers.values()].map(({ courier: { channel, pending }, tally }) => ({
      ...{ name: channel.name, type: channel.type, pending },
      ...tally,
    }));
  }

  /** Queues again what an earlier run left undelivered, in the order in which it was queued. */
  resume(alerts: readonly Alert[]): void {
    const parcels = alerts.flatMap((alert) => alert.deliveries.map((delivery) => ({ alert, delivery })));
    const pending = parcels.filter(({ delivery }) => delivery.state === "pending");
    for (const { alert, delivery } of pending.sort((a, b) => a.delivery.queuedAt - b.delivery.queuedAt)) {
      const courier = this.#couriers.get(delivery.channel)?.courier;
      courier?.add({ alert, delivery });
      if (courier) continue;
      Object.assign(delivery, { state: "failed", error: "The channel is no longer in the config." });
      this.#unsaved.add(alert);
    }
  }

  /** Stores these alerts, and any left over from a failure, and sends each channel what it has not been told of them. */
  async post(alerts: readonly Alert[]): Promise<void> {
    const parcels = alerts.flatMap((alert) => this.#address(alert).map((delivery) => ({ alert, delivery })));
    for (const { alert, delivery } of parcels) alert.deliveries.push(delivery);
    await this.#save(alerts);
    for (const parcel of parcels) this.#couriers.get(parcel.delivery.channel)?.courier.add(parcel);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#couriers.values()].map(({ courier }) => courier.close(CLOSE_GRACE_MS)));
    await this.#save([]);
  }

  /** Stops sending, and stores what has changed since `lost` aborted. Where the archive fails, so does this, and sending goes on. */
  async handOver({ replace }: { replace: boolean }): Promise<void> {
    const couriers = [...this.#couriers.values()].map(({ courier }) => courier);
    await within(CLOSE_GRACE_MS, Promise.all(couriers.map((courier) => courier.hold())));
    await this.#saving;
    try {
      await saveAlerts(this.#options.archive, [...this.#unsaved].map(storedOf), { replace });
    } catch (error) {
      for (const courier of couriers) courier.release();
      throw error;
    }
  }

  /** An end goes only where the start went, and after it even if the clock was set back. */
  #address({ kind, severity, endedAt, deliveries }: Alert): AlertDelivery[] {
    if (kind === "folded") return [];
    const event = endedAt === null ? "firing" : "resolved";
    const dueAt = Date.now();
    const queuedAt = Math.max(dueAt, ...deliveries.map((delivery) => delivery.queuedAt));
    return this.#options.channels
      .filter(({ name, minSeverity }) => {
        const told = deliveries.filter(({ channel }) => channel === name).map((delivery) => delivery.event);
        if (told.includes(event)) return false;
        return event === "resolved" ? told.length > 0 : SEVERITIES.indexOf(severity) >= SEVERITIES.indexOf(minSeverity);
      })
      .map(({ name }) => ({ channel: name, event, state: "pending", attempts: 0, queuedAt, dueAt, error: null }));
  }

  async #attempted({ alert, delivery }: PendingNotification, outcome: SendOutcome): Promise<void> {
    const tally = this.#couriers.get(delivery.channel)?.tally;
    if (tally) {
      tally[delivery.state === "pending" ? "retried" : delivery.state]++;
      tally.error = delivery.error;
    }
    if (outcome.result !== "sent") {
      const { logger } = this.#options;
      if (delivery.state === "failed") logger.error(`${outcome.error} Alert ${alert.id} was not delivered.`);
      else logger.warn(`${outcome.error} Alert ${alert.id} will be tried again.`);
    }
    await this.#save([alert]);
  }

  /** Never fails, and never waits long: the watcher reports an archive that is down. */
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
