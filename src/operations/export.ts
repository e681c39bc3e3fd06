import { ExportWriter, type Sink } from "../queue/export-file.js";
import { type Controls, type Filter, select } from "./select.js";
import type { Store } from "./store/store.js";

export interface ExportReport {
  queue: string;
  /** How many messages were there at the start. */
  total: number;
  exported: number;
  /** Why the scan ended before it had seen all that it should, if it did. */
  stopped: string | null;
  warnings: string[];
}

/** Writes the selected messages to `sink`, and leaves them all in their store. An edited letter is written as edited. */
export async function exportMessages(
  store: Omit<Store, "kind" | "remove">,
  filter: Filter,
  sink: Sink,
  controls: Controls,
): Promise<ExportReport> {
  const writer = new ExportWriter(sink, store);
  const { total, outOfReach, stopped, warnings } = await select(
    store,
    filter,
    { ...controls, readOnly: true },
    async (batch) => void (await writer.add(batch.map(({ examined }) => examined.message))),
  );
  await writer.end(stopped === null);
  return { queue: store.queue, total: total + outOfReach, exported: writer.written, stopped, warnings };
}
