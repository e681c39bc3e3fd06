import { listDlqs } from "../operations/list.js";
import type { BrokerReading } from "./broker-reader.js";
import type { Holdings } from "./holdings.js";
import { type BrokerSnapshot, currentModel, type WatchedDlq } from "./snapshot.js";
import type { Trails } from "./trails.js";

/** Puts together what the broker and the archive said. `holdings` is absent where the archive could not be read. */
export function composePicture(
  reading: BrokerReading,
  holdings: Holdings | undefined,
  trails: Trails,
  at: number,
): BrokerSnapshot {
  const { vhost, broker, management, model } = reading;
  const listed = new Map(listDlqs(model ? [model] : []).map((dlq) => [dlq.name, dlq]));
  const named = new Map(reading.named.map(({ name, archived }) => [name, archived]));
  const names = new Set([...listed.keys(), ...named.keys(), ...(holdings?.queues.keys() ?? [])]);
  trails.forgetAllBut(names);

  const dlqs = [...names].map((name): WatchedDlq => {
    const archived = named.get(name) === true;
    const counted = countInBroker(reading, name, archived);
    const held = holdings?.queues.get(name);
    const inArchive = holdings ? (held?.open ?? 0) : null;
    const trail = trails.follow(name, counted.inBroker, at);
    const times = [held?.oldestAt ?? null, trail.heldSince].filter((time) => time !== null);
    return {
      vhost,
      name,
      type: model?.queues.get(name)?.type ?? null,
      sources: listed.get(name)?.sources ?? [],
      archived,
      ...counted,
      inArchive,
      open: counted.inBroker === null || inArchive === null ? null : counted.inBroker + inArchive,
      oldestAt: times.length > 0 ? Math.min(...times) : null,
      topFailure: held?.topFailure ?? trail.failure,
      arrivals: archived ? (holdings ? (held?.arrivals ?? 0) : null) : trail.arrivals,
    };
  });
  const absent = dlqs.filter(({ name, missing }) => missing && named.has(name));
  return {
    ...{ vhost, at, broker, management, model },
    archiveRead: holdings !== undefined,
    dlqs: dlqs.sort((a, b) => weight(b) - weight(a) || a.name.localeCompare(b.name)),
    arrivalWindowMs: trails.windowMs,
    newGroups: holdings?.newGroups ?? [],
    stops: holdings?.stops ?? [],
    notes: [
      ...reading.notes,
      ...absent.map(({ name }) => `The config names "${name}", but there is no such queue. Check the name.`),
    ],
  };
}

/** An unknown count comes after the queues that hold something, and before the empty ones. */
function weight({ inBroker, inArchive, open }: WatchedDlq): number {
  return open ?? (inBroker ?? 0) + (inArchive ?? 0) + 0.5;
}

function countInBroker(
  reading: BrokerReading,
  name: string,
  archived: boolean,
): Pick<WatchedDlq, "inBroker" | "consumers" | "missing"> {
  const exact = reading.counts.get(name);
  const model = currentModel(reading);
  const lagging = model?.queues.get(name)?.counts;
  if (exact === "missing" || (!exact && model && !lagging)) return { inBroker: 0, consumers: 0, missing: true };
  if (!exact) return { inBroker: lagging?.messages ?? null, consumers: lagging?.consumers ?? null, missing: false };
  // The API's count of a queue that is being drained includes messages that are in the archive by now.
  const inBroker = archived ? exact.ready : Math.max(exact.ready, lagging?.messages ?? 0);
  return { inBroker, consumers: exact.consumers, missing: false };
}
