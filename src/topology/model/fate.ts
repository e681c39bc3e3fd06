import type { Settings } from "../effective.js";
import { exactKey, type Key } from "./key.js";
import type { Model } from "./model.js";
import { type ModelQueue, routeDoubtOf } from "./queue.js";
import type { Routing } from "./router.js";
import type { Exit } from "./wiring.js";

export type Reason = "rejected" | "expired" | "maxlen" | "delivery_limit";

/** What is known of the message. Without a key, every key that the queue's bindings let in is tried. */
export interface Circumstances {
  routingKey?: string;
  headers?: Settings;
  /** Nobody consumes, so it expires from every queue with a TTL, and not only from wait queues. */
  unattended?: boolean;
}

/** A death after which no queue gets the message. */
export interface Loss {
  cause: "no-dlx" | "missing-dlx" | "no-route" | "cycle";
  /** The queues that it died in, in order. It gets no further than the last. */
  path: string[];
  /** The way out of that last queue. Absent for `no-dlx`. */
  exit?: Exit;
  /** At-least-once dead-lettering holds it in that queue, out of every consumer's reach, instead of dropping it. */
  held: boolean;
}

export interface Fate {
  /**
   * The worst that happens with any of the possible keys.
   * - `kept`: a copy comes to rest in another queue.
   * - `retried`: it only comes back to a queue that it died in.
   * - `held`, `lost`: see `losses`.
   * - `unknown`: see `doubt`.
   */
  verdict: "kept" | "retried" | "unknown" | "held" | "lost";
  /** Where copies come to rest or come back to, with one key or another. */
  queues: string[];
  /** Where a copy may also arrive. */
  maybe: string[];
  /** The queues that it waits in on the way. */
  via: string[];
  /** Only of keys with which no copy survives. */
  losses: Loss[];
  doubt: string | undefined;
}

const BEST_TO_WORST: Fate["verdict"][] = ["kept", "retried", "unknown", "held", "lost"];

/** Bounds on one answer, which keep the time for a whole vhost linear. Past them, the lists in a `Fate` are cut short. */
const MAX_DEATHS = 100;
const MAX_COPIES = 100;

/** The reasons for which the queue's settings let a message die. A publisher's own TTL is not among them. */
export function reasonsOf({ type, settings }: ModelQueue): Reason[] {
  if (type === "stream") return [];
  const bounded = settings.maxLength !== undefined || settings.maxBytes !== undefined;
  const possible: [Reason, boolean][] = [
    ["rejected", true],
    ["expired", settings.messageTtlMs !== undefined],
    ["maxlen", bounded && settings.overflow !== "reject-publish"],
    ["delivery_limit", settings.deliveryLimit !== undefined],
  ];
  return possible.filter(([, happens]) => happens).map(([reason]) => reason);
}

/** What becomes of a message that dies in `queue` for `reason`. Throws NOT_FOUND for an unknown queue. */
export function fateOf(model: Model, queue: string, reason: Reason, circumstances: Circumstances = {}): Fate {
  const origin = model.queue(queue);
  const { routingKey } = circumstances;
  const keys = routingKey === undefined ? model.exits(queue).map(({ key }) => key) : [exactKey(routingKey)];
  const fates = (keys.length > 0 ? keys : [exactKey(queue)]).map((key) =>
    follow(model, origin, reason, key, circumstances),
  );
  const all = (list: "queues" | "maybe" | "via"): string[] => [...new Set(fates.flatMap((fate) => fate[list]))];
  const queues = new Set(all("queues"));
  return {
    verdict: BEST_TO_WORST.findLast((verdict) => fates.some((fate) => fate.verdict === verdict)) ?? "unknown",
    queues: [...queues],
    maybe: all("maybe").filter((name) => !queues.has(name)),
    via: all("via"),
    losses: fates.flatMap((fate) => fate.losses),
    doubt: fates.find((fate) => fate.verdict === "unknown")?.doubt,
  };
}

/** The ways in which the queue's messages end in a cycle: one of wait queues, or one that leads back to the queue. */
export function cyclesOf(model: Model, queue: ModelQueue): { reason: Reason; loss: Loss }[] {
  if (queue.settings.deadLetterExchange === undefined) return [];
  const parked = model.role(queue.name) === "dead-letter";
  return reasonsOf(queue)
    .filter((reason) => !parked || reason === "expired" || reason === "maxlen")
    .flatMap((reason) => {
      const cycles = (unattended: boolean): Loss[] =>
        fateOf(model, queue.name, reason, { unattended }).losses.filter(({ cause }) => cause === "cycle");
      const returns = ({ exit }: Loss): boolean => exit?.route.queues.includes(queue.name) === true;
      const loss = cycles(false)[0] ?? cycles(true).find(returns);
      return loss ? [{ reason, loss }] : [];
    });
}

/** Follows every copy of one message. Only its first death can be a rejection: the later ones are expiries. */
function follow(model: Model, origin: ModelQueue, reason: Reason, firstKey: Key, known: Circumstances): Fate {
  const fate: Fate = { verdict: "unknown", queues: [], maybe: [], via: [], losses: [], doubt: undefined };
  const deaths = [{ queue: origin, key: firstKey, path: [origin.name] }];
  const movesOn = ({ name, settings }: ModelQueue): boolean =>
    known.unattended ? settings.messageTtlMs !== undefined : model.role(name) === "wait";
  let kept = false;

  for (const { queue, key: arrivedWith, path } of deaths) {
    const { deadLetterExchange: exchange, deadLetterRoutingKey: fixed, atLeastOnce: held } = queue.settings;
    const doubt = routeDoubtOf(queue);
    fate.doubt ??= doubt;
    if (doubt !== undefined) continue;
    if (exchange === undefined) {
      fate.losses.push({ cause: "no-dlx", path, held });
      continue;
    }
    const key = fixed === undefined ? arrivedWith : exactKey(fixed);
    const route = model.router.route(exchange, key, known.headers);
    const exit = { exchange, key, route };
    if (route.delivered === "no") {
      fate.losses.push({ cause: route.exchanges.length === 0 ? "missing-dlx" : "no-route", path, exit, held });
      continue;
    }

    const maybe = route.maybe.slice(0, MAX_COPIES);
    fate.maybe.push(...maybe);
    if (landsSomewhere(route) && maybe.every((name) => !path.includes(name) && !movesOn(model.queue(name))))
      kept = true;
    else if (route.delivered === "unknown" || maybe.length > 0) fate.doubt ??= route.doubt;

    // The broker drops a copy that returns to a queue with no rejection since it died there.
    const cycles = (name: string): boolean => path.includes(name) && !(reason === "rejected" && name === origin.name);
    const targets = route.queues.slice(0, MAX_COPIES).filter((name) => !cycles(name));
    if (targets.length === 0 && route.queues.length > 0) fate.losses.push({ cause: "cycle", path, exit, held });
    for (const name of targets) {
      const target = model.queue(name);
      if (name === origin.name || !movesOn(target)) {
        fate.queues.push(name);
        kept ||= name !== origin.name;
      } else if (deaths.length < MAX_DEATHS) {
        fate.via.push(name);
        deaths.push({ queue: target, key, path: [...path, name] });
      } else fate.doubt ??= `it expires from one queue into another more than ${MAX_DEATHS} times`;
    }
  }

  if (kept || fate.queues.length > 0) return { ...fate, verdict: kept ? "kept" : "retried", losses: [] };
  if (fate.doubt !== undefined) return { ...fate, losses: [] };
  return { ...fate, verdict: fate.losses.some((loss) => loss.held) ? "held" : "lost" };
}

/** It reaches a queue for certain, though it is not known which. */
function landsSomewhere(route: Routing): boolean {
  return route.delivered === "yes" && route.queues.length === 0;
}
