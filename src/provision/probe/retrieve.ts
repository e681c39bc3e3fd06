import type { Inspector } from "../../queue/inspector.js";
import { Scan } from "../../queue/scan.js";
import type { BrokerSession } from "../../queue/session.js";
import { pause } from "../../waiting.js";
import { probeNameOf } from "./twin.js";

const POLL_MS = 25;

export interface Search {
  dlq: string;
  /** The names of the probes that should be in it. */
  probes: readonly string[];
  /** Its depth before they were sent. */
  depthBefore: number;
  /** By `performance.now()`. A probe that is not there by then counts as lost. */
  deadline: number;
  onProgress?(progress: { done: number; total: number }): void;
}

/** Removes probes from a DLQ, and gives the names of those found. `shortfall` says why it could not be read whole. */
export async function retrieve(
  session: BrokerSession,
  inspector: Inspector,
  search: Search,
): Promise<{ found: Set<string>; shortfall: string | undefined }> {
  const { dlq, probes, depthBefore, deadline } = search;
  // Each scan is a look at every message, so the depth decides when one is worth it.
  while ((await session.counts(dlq)).ready < depthBefore + probes.length && performance.now() < deadline) {
    await pause(POLL_MS);
  }
  const found = new Set<string>();
  const early = performance.now() < deadline;
  let shortfall = await scanFor(session, inspector, search, found);
  if (early && found.size < probes.length) {
    // It was a real dead letter that raised the depth.
    await pause(Math.max(0, deadline - performance.now()));
    shortfall = await scanFor(session, inspector, search, found);
  }
  return { found, shortfall };
}

async function scanFor(
  session: BrokerSession,
  inspector: Inspector,
  { dlq, probes, onProgress }: Search,
  found: Set<string>,
): Promise<string | undefined> {
  const scan = await Scan.open(session, inspector, dlq);
  try {
    for (let done = 0; found.size < probes.length; ) {
      const batch = await scan.next(scan.total);
      if (batch.length === 0) break;
      for (const letter of batch) {
        const name = probeNameOf(letter);
        if (name !== undefined && probes.includes(name) && letter.ack()) found.add(name);
      }
      await scan.leave(batch);
      done += batch.length;
      onProgress?.({ done, total: scan.total });
    }
    return scan.shortfall;
  } finally {
    await scan.close();
  }
}
