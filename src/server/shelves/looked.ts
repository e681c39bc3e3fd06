import { setImmediate } from "node:timers/promises";
import { rowId } from "../../archive/letter.js";
import type { Redactor } from "../../auth/redactor.js";
import { type Look, lookedId } from "./looks.js";
import type { Entry, Shelf, ShelfGroup } from "./shelf.js";

const PAGE_MS = 1000;
const LONGEST_STALL_MS = 10;

export function lookedShelf(look: Look, lens: Redactor): Shelf {
  const { vhost, queue } = look;

  async function* entries(numbered: [number, Look["messages"][number]][]): AsyncIterable<Entry> {
    let breathed = performance.now();
    for (const [index, message] of numbered) {
      yield { id: lookedId(look, index), vhost, queue, seen: lens.examine(message, queue) };
      if (performance.now() - breathed < LONGEST_STALL_MS) continue;
      await setImmediate();
      breathed = performance.now();
    }
  }

  return {
    vhost,
    queue,

    async groups() {
      const groups: ShelfGroup[] = [];
      for await (const { seen } of entries([...look.messages.entries()])) {
        const { group, time } = seen;
        const failures = time === null ? [] : [{ at: Date.parse(time), count: 1 }];
        groups.push({ ...group, count: 1, firstAt: time, lastAt: time, failures });
      }
      return { groups, more: false };
    },

    async page({ ids, group, selects, order, cursor = "0", limit, signal }) {
      const named = ids && new Set(ids);
      const numbered = [...look.messages.entries()].filter(([index]) => named?.has(lookedId(look, index)) ?? true);
      const ahead = (order === "newest" ? numbered.reverse() : numbered).slice(rowId(cursor));
      const deadline = performance.now() + PAGE_MS;
      const found: Entry[] = [];
      let scanned = 0;
      for await (const entry of entries(ahead)) {
        scanned++;
        if ((group === undefined || entry.seen.group.id === group) && (selects?.(entry) ?? true)) found.push(entry);
        if (found.length >= limit || performance.now() >= deadline || signal.aborted) break;
      }
      return { entries: found, scanned, cursor: scanned < ahead.length ? String(rowId(cursor) + scanned) : null };
    },
  };
}
