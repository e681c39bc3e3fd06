import type { Archive } from "../archive/database.js";
import { readSnoozes, type Snooze } from "../archive/snoozes.js";
import { within } from "../waiting.js";
import type { Alert } from "./alert.js";

const READ_WAIT_MS = 2000;

/** A snooze is for a rule and a subject, and not for one alert, so that it also quiets a queue that flaps. */
export function snoozeKeyOf({ rule, vhost, queue, group }: Alert): string {
  return JSON.stringify([rule, vhost, queue, group]);
}

/** The snoozes as last read from the archive. They end on time also while it is down. */
export class Snoozes {
  readonly #archive: Archive;
  #bySubject = new Map<string, Snooze>();

  constructor(archive: Archive) {
    this.#archive = archive;
  }

  async read(): Promise<void> {
    this.#bySubject = await readSnoozes(this.#archive);
  }

  /** Like `read`, but it never fails and never waits long: the monitor reports an archive that is down. */
  async refresh(): Promise<void> {
    await within(
      READ_WAIT_MS,
      this.read().catch(() => {}),
    );
  }

  /** The snooze that quiets an alert now. For an alert that has ended, it is one that began while it fired. */
  of(alert: Alert): Snooze | undefined {
    const snooze = this.#bySubject.get(snoozeKeyOf(alert));
    return snooze && snooze.endsAt > Date.now() && snooze.startedAt <= (alert.endedAt ?? Infinity) ? snooze : undefined;
  }

  /** When a snooze that lasted into this alert ended, if one has. */
  endedAt(alert: Alert): number | undefined {
    const endsAt = this.#bySubject.get(snoozeKeyOf(alert))?.endsAt;
    return endsAt !== undefined && endsAt > alert.startedAt && endsAt <= Date.now() ? endsAt : undefined;
  }
}
