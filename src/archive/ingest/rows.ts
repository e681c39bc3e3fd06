import { randomInt } from "node:crypto";
import type { Insertable } from "kysely";
import type { Tables } from "../database.js";
import type { Place } from "../letter.js";
import { HOUR_MS, MINUTE_MS, startOf } from "../overview.js";
import type { ArrivingLetter } from "./arrival.js";
import { hashPrefix } from "./dedup-hash.js";

/** What a batch adds to the archive, as far as that is known without asking it. */
export interface NewRows {
  place: Place;
  arrivals: readonly ArrivingLetter[];
  /** One for each arrival. None is linked to an earlier letter yet. */
  letters: Insertable<Tables["letters"]>[];
  /** One for each arrival. `letter_id` is still to be set. */
  contents: Tables["letter_contents"][];
  groups: Tables["letter_groups"][];
  hours: Tables["group_hours"][];
  minute: Tables["arrivals"];
}

export function rowsOf(place: Place, arrivals: readonly ArrivingLetter[], now: number): NewRows {
  const { vhost, queue } = place;
  const letters = arrivals.map((arrival) => ({
    vhost,
    queue,
    state: "open" as const,
    group_id: arrival.group.id,
    message_id: arrival.messageId,
    print: arrival.dedupHash === null ? null : hashPrefix(arrival.dedupHash),
    pass: arrival.run,
    seal: randomInt(2 ** 47),
    failed_at: failedAt(arrival, now),
    archived_at: now,
    earlier_id: null,
  }));
  const exchangeBytes = repeatedBytes();
  const keyBytes = repeatedBytes();
  const contents = arrivals.map(({ message }) => ({
    letter_id: 0,
    exchange: exchangeBytes(message.exchange),
    routing_key: keyBytes(message.routingKey),
    failure: "",
    properties: message.properties.bytes,
    body: message.body,
  }));
  const { groups, hours } = totalsOf(place, arrivals, now);
  const minute = { vhost, queue, minute: startOf(now, MINUTE_MS), count: arrivals.length };
  return { place, arrivals, letters, contents, groups, hours, minute };
}

function failedAt({ time }: ArrivingLetter, now: number): number {
  return time >= 0 && time < now ? time : now;
}

/** Encodes text as UTF-8, only once for a text that comes several times in a row. */
function repeatedBytes(): (text: string) => Buffer {
  let last = { text: "", bytes: Buffer.from("") };
  return (text) => {
    if (text !== last.text) last = { text, bytes: Buffer.from(text) };
    return last.bytes;
  };
}

function totalsOf(
  { vhost, queue }: Place,
  arrivals: readonly ArrivingLetter[],
  now: number,
): Pick<NewRows, "groups" | "hours"> {
  const byGroup = new Map<
    string,
    { first: ArrivingLetter; lastAt: number; count: number; hours: Map<number, number> }
  >();
  for (const arrival of arrivals) {
    const at = failedAt(arrival, now);
    let total = byGroup.get(arrival.group.id);
    if (!total) {
      total = { first: arrival, lastAt: at, count: 0, hours: new Map() };
      byGroup.set(arrival.group.id, total);
    }
    if (at < failedAt(total.first, now)) total.first = arrival;
    total.lastAt = Math.max(total.lastAt, at);
    total.count++;
    const hour = startOf(at, HOUR_MS);
    total.hours.set(hour, (total.hours.get(hour) ?? 0) + 1);
  }
  const groups = [...byGroup.values()].map(({ first, lastAt, count }) => ({
    vhost,
    queue,
    group_id: first.group.id,
    failed_queue: first.group.failedQueue,
    error_type: first.group.errorType,
    pattern: first.group.pattern,
    reason: first.group.reason,
    first_at: failedAt(first, now),
    last_at: lastAt,
    first_archived_at: now,
    open: count,
    replaying: 0,
    replayed: 0,
    discarded: 0,
  }));
  const hours = [...byGroup].flatMap(([id, total]) =>
    [...total.hours].map(([hour, count]) => ({ vhost, queue, group_id: id, hour, count })),
  );
  return { groups, hours };
}
