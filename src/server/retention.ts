import type { Logger } from "pino";
import type { ColdDestination } from "../archive/cold.js";
import type { Archive } from "../archive/database.js";
import { applyRetention } from "../archive/retention.js";
import { messageOf } from "../errors.js";
import { pause } from "../waiting.js";
import type { Config } from "./config/config.js";

const EVERY_MS = 10 * 60_000;

/**
 * Applies the config's retention at once and then periodically, until `signal` aborts. It skips a run while another
 * instance holds the lock, and never fails.
 */
export async function keepRetention(
  archive: Archive,
  { closed, open, log: actions }: Config["retention"],
  copiedTo: readonly ColdDestination[],
  log: Logger,
  signal: AbortSignal,
): Promise<void> {
  const retention = { closedMs: closed ?? undefined, openMs: open ?? undefined, logMs: actions ?? undefined };
  while (!signal.aborted) {
    try {
      const removed = await archive.exclusively("retention", (lost) =>
        applyRetention(archive, { ...retention, copiedTo }, { signal: AbortSignal.any([signal, lost]) }),
      );
      if (removed && removed.closed + removed.open > 0) log.info(removed, "Retention removed dead letters");
    } catch (error) {
      log.error(`Cannot apply retention: ${messageOf(error)}`);
    }
    await pause(EVERY_MS, signal);
  }
}
