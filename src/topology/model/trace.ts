import { HIGHEST_DELIVERY_LIMIT } from "../definition.js";
import type { Settings } from "../effective.js";
import { exactKey, type Key } from "./key.js";
import type { Model } from "./model.js";
import { type ModelQueue, routeDoubtOf } from "./queue.js";
import type { Exit } from "./routes.js";

export type DeathReason = "rejected" | "expired" | "maxlen" | "delivery_limit";

/** What is known of the message. Without a key, every key that the queue's bindings let in is tried. */
export interface TraceOptions {
  routingKey?: string;
  headers?: Settings;
  /** Nobody consumes, so it expires from every queue with a TTL, and not only from wait queues. */
  noConsumers?: boolean;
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

export interface DeathOutcome {
  /**
   * The worst that happens with any of the possible keys.
   * - `kept`: a copy comes to rest in another queue.
   * - `retried`: it only comes back to a queue that it died in.
   * - `held`, `lost`: see `losses`.
   * - `unknown`: see `doubt`.
   */
  verdict: "kept" | "retried" | "unknown" | "held" | "lost";
  /** The queues that copies end in or return to, over all possible keys. */
  queues: string[];
  /** Where a copy may also arrive. */
  maybe: string[];
  /** The queues that it waits in on the way. */
  via: string[];
  /** The losses for those routing keys with which no copy survives. */
  losses: Loss[];
  doubt: string | undefined;
}

const BEST_TO_WORST: DeathOutcome["verdict"][] = ["kept", "retried", "unknown", "held", "lost"];

/** Limits on one trace, which keep the time for a whole vhost linear. Past them, the outcome's lists are cut short. */
const MAX_DEATHS = 100;
const MAX_COPIES = 100;

/** The reasons for which the queue's settings let a message die. A publisher's own TTL is not among them. */
export function reasonsOf({ type, settings }: ModelQueue): DeathReason[] {
  if (type === "stream") return [];
  const bounded = settings.maxLength !== undefined || settings.maxBytes !== undefined;
  const possible: [DeathReason, boolean][] = [
    ["rejected", true],
    ["expired", settings.messageTtlMs !== undefined],
    ["maxlen", bounded && settings.overflow !== "reject-publish"],
    // The highest limit is how "no limit" is written for every version of the broker.
    ["delivery_limit", settings.deliveryLimit !== undefined && settings.deliveryLimit < HIGHEST_DELIVERY_LIMIT],
  ];
  return possible.filter(([, happens]) => happens).map(([reason]) => reason);
}

/** What becomes of a message that dies in `queue` for `reason`. Throws NOT_FOUND for an unknown queue. */
export function traceDeadLetter(
  model: Model,
  queue: string,
  reason: DeathReason,
  options: TraceOptions = {},
): DeathOutcome {
  const origin = model.queue(queue);
  const { routingKey } = options;
  const keys = routingKey === undefined ? model.exits(queue).map(({ key }) => key) : [exactKey(routingKey)];
  const outcomes = (keys.length > 0 ? keys : [exactKey(queue)]).map((key) =>
    follow(model, origin, reason, key, options),
  );
  const all = (list: "queues" | "maybe" | "via"): string[] => [
    ...new Set(outcomes.flatMap((outcome) => outcome[list])),
  ];
  const queues = new Set(all("queues"));
  return {
    verdict: BEST_TO_WORST.findLast((verdict) => outcomes.some((outcome) => outcome.verdict === verdict)) ?? "unknown",
    queues: [...queues],
    maybe: all("maybe").filter((name) => !queues.has(name)),
    via: all("via"),
    losses: outcomes.flatMap((outcome) => outcome.losses),
    doubt: outcomes.find((outcome) => outcome.verdict === "unknown")?.doubt,
  };
}

/** The ways in which the queue's messages end in a cycle: one of wait queues, or one that leads back to the queue. */
export function cyclesOf(model: Model, queue: ModelQueue): { reason: DeathReason; loss: Loss }[] {
  if (queue.settings.deadLetterExchange === undefined) return [];
  const parked = model.role(queue.name) === "dead-letter";
  return reasonsOf(queue)
    .filter((reason) => !parked || reason === "expired" || reason === "maxlen")
    .flatMap((reason) => {
      const cycles = (noConsumers: boolean): Loss[] =>
        traceDeadLetter(model, queue.name, reason, { noConsumers }).losses.filter(({ cause }) => cause === "cycle");
      const returns = ({ exit }: Loss): boolean => exit?.route.queues.includes(queue.name) === true;
      const loss = cycles(false)[0] ?? cycles(true).find(returns);
      return loss ? [{ reason, loss }] : [];
    });
}

/** Follows every copy of one message. Only its first death can be a rejection: the later ones are expiries. */
function follow(
  model: Model,
  origin: ModelQueue,
  reason: DeathReason,
  firstKey: Key,
  known: TraceOptions,
): DeathOutcome {
  const outcome: DeathOutcome = { verdict: "unknown", queues: [], maybe: [], via: [], losses: [], doubt: undefined };
  const deaths = [{ queue: origin, key: firstKey, path: [origin.name] }];
  const movesOn = ({ name, settings }: ModelQueue): boolean =>
    known.noConsumers ? settings.messageTtlMs !== undefined : model.role(name) === "wait";
  let kept = false;

  for (const { queue, key: arrivedWith, path } of deaths) {
    const { deadLetterExchange: exchange, deadLetterRoutingKey: fixed, atLeastOnce: held } = queue.settings;
    const doubt = routeDoubtOf(queue);
    outcome.doubt ??= doubt;
    if (doubt !== undefined) continue;
    if (exchange === undefined) {
      outcome.losses.push({ cause: "no-dlx", path, held });
      continue;
    }
    const key = fixed === undefined ? arrivedWith : exactKey(fixed);
    const route = model.router.route(exchange, key, known.headers);
    const exit = { exchange, key, route };
    if (route.delivered === "no") {
      outcome.losses.push({ cause: route.exchanges.length === 0 ? "missing-dlx" : "no-route", path, exit, held });
      continue;
    }

    const maybe = route.maybe.slice(0, MAX_COPIES);
    outcome.maybe.push(...maybe);
    // It may be certain to reach a queue even though it is not known which.
    const reachesOne = route.delivered === "yes" && route.queues.length === 0;
    if (reachesOne && maybe.every((name) => !path.includes(name) && !movesOn(model.queue(name)))) kept = true;
    else if (route.delivered === "unknown" || maybe.length > 0) outcome.doubt ??= route.doubt;

    // The broker drops a copy that returns to a queue with no rejection since it died there.
    const cycles = (name: string): boolean => path.includes(name) && !(reason === "rejected" && name === origin.name);
    const targets = route.queues.slice(0, MAX_COPIES).filter((name) => !cycles(name));
    if (targets.length === 0 && route.queues.length > 0) outcome.losses.push({ cause: "cycle", path, exit, held });
    for (const name of targets) {
      const target = model.queue(name);
      if (name === origin.name || !movesOn(target)) {
        outcome.queues.push(name);
        kept ||= name !== origin.name;
      } else if (deaths.length < MAX_DEATHS) {
        outcome.via.push(name);
        deaths.push({ queue: target, key, path: [...path, name] });
      } else outcome.doubt ??= `it expires from one queue into another more than ${MAX_DEATHS} times`;
    }
  }

  if (kept || outcome.queues.length > 0) return { ...outcome, verdict: kept ? "kept" : "retried", losses: [] };
  if (outcome.doubt !== undefined) return { ...outcome, losses: [] };
  return { ...outcome, verdict: outcome.losses.some((loss) => loss.held) ? "held" : "lost" };
}
