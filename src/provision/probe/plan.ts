import { exactKey, isWildcard, type Key, wordsOf } from "../../topology/model/key.js";
import type { Model } from "../../topology/model/model.js";
import { frameworksNaming, namedAsDlq } from "../../topology/model/naming.js";
import { type ModelQueue, routeDoubtOf } from "../../topology/model/queue.js";
import { traceDeadLetter } from "../../topology/model/trace.js";
import { checkShortString, refuse } from "../../topology/validation.js";
import { describeLoss } from "../protect/hazards.js";

/** Where a dead letter with one routing key would go. */
export interface ProbeRoute {
  /** The key that the dead letter has at the exchange. */
  routingKey: string;
  /** Where it should arrive. */
  queues: string[];
  /** Why it would reach no queue. No probe is sent in that case, since there would be nowhere to look for it. */
  loss: string | null;
}

export interface ProbePlan {
  queue: string;
  exchange: string | null;
  routes: ProbeRoute[];
  /** Every queue that a probe would reach. */
  targets: ModelQueue[];
  /** Why no probe may be sent. */
  refusals: string[];
  warnings: string[];
}

/** With more routing keys than this, only one key is probed for each set of destination queues. */
const MAX_KEYS = 20;
/** With a shorter TTL, a probe could expire into another queue while a deep DLQ is being read. */
const SAFE_TTL_MS = 3_600_000;

/**
 * Works out where probes for a queue would go, and whether they could be removed again. `routingKey` is the key with
 * which a message would have been published to the queue.
 */
export function planProbe(model: Model, name: string, routingKey?: string): ProbePlan {
  const queue = model.queue(name);
  if (queue.type === "stream") refuse(`"${name}" is a stream, which never dead-letters. Probe a work queue.`);
  if (routingKey !== undefined) checkShortString(routingKey, 'The value of the option "routingKey"');
  const { deadLetterExchange: exchange, deadLetterRoutingKey: fixed } = queue.settings;
  const warnings = warningsOf(model, queue, routingKey);
  const plan: ProbePlan = { queue: name, exchange: exchange ?? null, routes: [], targets: [], refusals: [], warnings };
  const doubt = routeDoubtOf(queue);
  if (doubt) return { ...plan, refusals: [`Cannot tell the queue's dead-letter settings: ${doubt}.`] };

  const given = fixed ?? routingKey ?? (exchange === undefined ? name : undefined);
  const keys = given === undefined ? model.exits(name).map(({ key }) => key) : [exactKey(given)];
  const routes = new Map<string, ProbeRoute>();
  for (const key of keys) {
    const sample = sampleOf(key);
    const route = exchange === undefined ? undefined : model.router.route(exchange, exactKey(sample));
    const forAll = exchange === undefined ? undefined : model.router.route(exchange, key);
    if (route?.doubt) plan.refusals.push(`Cannot tell where a probe would go: ${route.doubt}.`);
    else if (forAll?.delivered === "unknown")
      plan.refusals.push(`The ${forAll.doubt}. Give one with the option "routingKey".`);
    const queues = route?.queues ?? [];
    const [loss] = queues.length > 0 ? [] : traceDeadLetter(model, name, "rejected", { routingKey: sample }).losses;
    const harm = loss?.held ? "held in the queue, out of every consumer's reach" : "lost";
    const id = keys.length > MAX_KEYS ? JSON.stringify(queues) : sample;
    if (routes.has(id)) continue;
    routes.set(id, { routingKey: sample, queues, loss: loss ? `${harm}: ${describeLoss(loss)}` : null });
  }
  if (keys.length > MAX_KEYS) warnings.push(`Of its ${keys.length} keys, one is tried for each destination.`);

  const targets = [...new Set([...routes.values()].flatMap(({ queues }) => queues))].map((dlq) => model.queue(dlq));
  const refusals = [...plan.refusals, ...targets.flatMap((target) => refusalByTopology(model, target) ?? [])];
  return { ...plan, routes: [...routes.values()], targets, refusals: [...new Set(refusals)] };
}

/** Why adding `probes` messages to this DLQ could do harm, if it could. The counts must be current. */
export function obstacleNow(
  { name, settings }: ModelQueue,
  { ready, consumers }: { ready: number; consumers: number },
  probes: number,
): string | undefined {
  if (consumers > 0) return `"${name}" has a consumer, which would get the probe. Stop it first.`;
  // With reject-publish it is the probe that is lost, as a real dead letter would be.
  if (settings.overflow === "reject-publish") return undefined;
  const harm = "so a probe could push a message out. Make room in it first.";
  // One place stays free for a real dead letter that comes meanwhile.
  if (ready + probes >= (settings.maxLength ?? Number.POSITIVE_INFINITY)) {
    return `"${name}" holds ${ready} of at most ${settings.maxLength} messages, ${harm}`;
  }
  if (ready > 0 && settings.maxBytes !== undefined) return `"${name}" has a byte limit and is not empty, ${harm}`;
  return undefined;
}

function refusalByTopology(model: Model, { name, type, exclusive, settings, doubt }: ModelQueue): string | undefined {
  const role = model.role(name);
  const reaches = `A probe would reach "${name}"`;
  if (role === "wait") return `${reaches}, a wait queue, and go on from there to a real consumer.`;
  if (type === "stream" || exclusive) return `${reaches}, from which it cannot be taken back.`;
  if (role !== "dead-letter" || takesOtherTraffic(model, name)) {
    return `${reaches}, which is not only a DLQ, so a real consumer could get it.`;
  }
  if (settings.deadLetterExchange !== undefined && (settings.messageTtlMs ?? SAFE_TTL_MS) < SAFE_TTL_MS) {
    return `${reaches}, and could expire from there into another queue before it is taken back.`;
  }
  return doubt && `${reaches}, whose settings are not known: ${doubt.why}.`;
}

/** Whether the queue also gets ordinary messages. It is then a subscriber whose consumer may only be away for now. */
function takesOtherTraffic(model: Model, name: string): boolean {
  if (namedAsDlq(name) || frameworksNaming(name).length > 0) return false;
  const deadLetterExchanges = new Set(model.incoming(name).flatMap(({ route }) => route.exchanges));
  return model.inbound(name).some(({ source }) => !deadLetterExchanges.has(source));
}

function sampleOf({ text, exact }: Key): string {
  if (exact) return text;
  return wordsOf(text)
    .map((word) => (isWildcard(word) ? "probe" : word))
    .join(".");
}

function warningsOf(model: Model, queue: ModelQueue, routingKey: string | undefined): string[] {
  const { name, settings, counts, reported, policies } = queue;
  const { deadLetterExchange: exchange, deadLetterRoutingKey: fixed } = settings;
  const warnings: string[] = [];
  if (fixed !== undefined && routingKey !== undefined) {
    warnings.push(
      `Giving the option "routingKey" makes no difference: "${name}" gives every dead letter the key "${fixed}".`,
    );
  }
  const keepsKey = exchange !== undefined && fixed === undefined && routingKey === undefined;
  const triesName = model.exits(name).some(({ key }) => key.text === name);
  if (keepsKey && !triesName && model.router.route(exchange, exactKey(name)).delivered === "no") {
    warnings.push(`A message sent to "${name}" by name has that name as its key, and its dead letter has no route.`);
  }
  if (counts.held)
    warnings.push(`"${name}" holds ${counts.held} undelivered dead letters. 32 of them block all others.`);
  if (reported && reported.policy !== (policies.winner?.name ?? null)) {
    warnings.push(`The broker does not yet report the policy that "${name}" should have. Probe again in ten seconds.`);
  }
  return warnings;
}
