import { readdir, readFile, stat } from "node:fs/promises";
import { join } from "node:path";
import { openArchive } from "../../src/archive/database.js";
import { hasCode } from "../../src/errors.js";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { isAtLeast } from "../../src/topology/effective.js";
import { consume, filled, ids, limitByPolicy, managed, reject } from "../operations/fixtures.js";
import { tempFolder } from "../support/folder.js";
import { ledger } from "../support/ledger.js";
import { discard, exportQueue, peek, planReplay, replay } from "../support/operations.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";
import type { Scenario } from "./draw.js";

const BODY = Buffer.alloc(1000);
/** A little over what a quorum queue counts for such a message. */
const MESSAGE_BYTES = 1100;
const EXCHANGES = ["shop", "billing", "mail"];

/** Sets a scenario up, repeats its operations past the DLQ's delivery limit, and gives the ids that are then nowhere. */
export async function lostIn(scenario: Scenario) {
  const v = await vhost();
  const { dlq, target, management } = scenario;
  const { sent, deliveryLimit, mayTrickle, isTightInBytes } = await setUp(v, scenario);
  const startedAt = performance.now();
  const book = ledger(sent);
  const consumer =
    target.consumer === "absent" ? undefined : await consume(v, "work", { ms: target.consumer === "slow" ? 25 : 0 });
  const archive = scenario.operations.includes("archive") ? await openArchive(join(tempFolder(), "a.db")) : undefined;
  const link = await proxy(v.url);
  const broker = management ? managed(v, link.url) : { url: link.url };
  const discarded = { write: async (lines: Buffer) => idsIn(lines.toString(), v).forEach(book.seen) };
  const said: string[] = [];

  async function operate(name: Scenario["operations"][number], fault: number | undefined) {
    const stop = new AbortController();
    let reports = 0;
    const onProgress = () => ++reports === fault && (scenario.fault === "cut" ? link.cut() : stop.abort());
    const controls = { signal: stop.signal, onProgress };
    const request = { queue: "dlq", roomTimeoutMs: 150, canaryWaitMs: 100 };
    const some = { ...request, where: 'properties.messageId.endsWith("3")' };
    const operations = {
      peek: () => peek(broker, request, controls),
      "peek some": async () => peek(broker, { queue: "dlq", limit: 7 }, controls),
      export: () => exportQueue(broker, request, { write: async () => {} }, controls),
      "dry run": async () => (await planReplay(broker, request, controls)).report,
      replay: () => replay(broker, request, controls),
      "replay some": () => replay(broker, some, controls),
      "replay slowly": () => replay(broker, { ...some, rate: 200 }, controls),
      "replay to original": () => replay(broker, { ...request, to: "original" }, controls),
      canary: () => replay(broker, { ...request, canary: true }, controls),
      "discard some": () => discard(broker, some, { ...controls, copy: discarded }),
      archive: () => archiveQueue(archive, broker, "dlq", controls),
    };
    try {
      said.push(...(await operations[name]()).warnings);
    } catch (error) {
      const isExpected = hasCode(error, "UNSAFE") || (fault && hasCode(error, "UNREACHABLE")) || stop.signal.aborted;
      if (!isExpected) throw error;
      said.push(error.message);
    }
  }

  async function trickle(id: string) {
    book.sent(id);
    await send(v, "", "other", [id]);
    await reject(v, "other");
  }

  // No reader can outlive more cuts than a message has deliveries left, since a cut leaves it no time for a copy.
  // From 4.3 a dead letter arrives with one delivery used.
  const left = (deliveryLimit ?? Number.POSITIVE_INFINITY) - (isAtLeast(v.version, 4, 3) ? 1 : 0);
  // Two operations at once each make a cut.
  const cuts = left >= 19 ? 8 : left >= 5 ? 2 : left >= scenario.operations.length ? 1 : 0;
  const faults = scenario.faultAfter.slice(0, { cut: cuts, interrupt: 8 }[scenario.fault] ?? 0);
  for (let run = 0; run < (deliveryLimit ?? 1) + 3; run++) {
    const fault = run % 2 === 0 ? faults[run / 2] : undefined;
    await Promise.all([
      ...scenario.operations.map((name) => operate(name, fault)),
      dlq.trickle && mayTrickle && trickle(`new${run}`),
    ]);
    if (fault === undefined && (await v.depth("dlq")) === 0) break;
  }

  // Taking the target's messages at once would save those that were about to expire.
  if (target.ttl < 60_000) await filled(v, "work", 0);
  const rest = await Promise.all(["work", "dlq", "other", "pushed-out"].map((q) => consume(v, q, { prefetch: 500 })));
  const rows = await archive?.db.selectFrom("letters").select("message_id").execute();
  for (const { message_id } of rows ?? []) book.seen(message_id);
  await archive?.close();
  // A cut between a tail copy and its ack leaves a duplicate, for which a full queue drops a message. No setting avoids that.
  const mayEvict = scenario.fault === "cut" && dlq.limit && dlq.overflow === "drop-head" && dlq.fill !== "roomy";
  const isPolicyUnseen = !management && (dlq.by === "policy" || target.by === "policy");
  if (mayEvict || isPolicyUnseen) (await keptIds(v)).forEach(book.seen);
  const lost = () => {
    for (const { seen } of [...rest, consumer ?? { seen: [] }]) seen.splice(0).forEach(book.seen);
    return book.lost();
  };
  const isOverdue = () => performance.now() - startedAt > dlq.ttl - 1000;

  // The manual states these two limits of working without the management API.
  const isUnseen = (queue: { by: string; limit?: string; overflow: string }) =>
    !management && queue.by === "policy" && queue.limit !== undefined && queue.overflow === "drop-head";
  const isExcused = (id: string) =>
    id.startsWith("older") ? isUnseen(target) : isOverdue() || (isUnseen(dlq) && isTightInBytes);
  await until(() => lost().every(isExcused), "every message", 15_000).catch(() => {});
  return { lost: lost().filter((id) => !isExcused(id)), said: [...new Set(said)] };
}

async function setUp(v: Vhost, { defaultType, count, dlq, target }: Scenario) {
  const { ch } = v;
  const is4 = !v.version.startsWith("3.");
  const hasDefaultType = !v.version.startsWith("3.10.");
  const isQuorum = ({ type }: { type: string }) =>
    type === "quorum" || (type === "default" && defaultType === "quorum" && hasDefaultType);

  async function declare(name: string, queue: Scenario["dlq" | "target"], size: number, more = {}) {
    const deliveryLimit = isQuorum(queue) && (queue.deliveryLimit >= 0 || is4) ? queue.deliveryLimit : undefined;
    const settings = Object.entries({
      "delivery-limit": deliveryLimit,
      "max-length": queue.limit === "length" ? size : undefined,
      "max-length-bytes": queue.limit === "bytes" ? size * MESSAGE_BYTES : undefined,
      overflow: queue.limit && queue.overflow,
      "message-ttl": queue.ttl,
      ...more,
    }).filter(([, value]) => value !== undefined);
    if (queue.by === "policy" && settings.length > 0) await limitByPolicy(v, name, Object.fromEntries(settings));
    await ch.assertQueue(name, {
      arguments: {
        ...(queue.type !== "default" && { "x-queue-type": queue.type }),
        ...(queue.priorities && !isQuorum(queue) && { "x-max-priority": 9 }),
        ...(queue.singleActiveConsumer && { "x-single-active-consumer": true }),
        ...(queue.by === "argument" && Object.fromEntries(settings.map(([key, value]) => [`x-${key}`, value]))),
      },
    });
    return deliveryLimit === -1 ? undefined : (deliveryLimit ?? (isQuorum(queue) && is4 ? 20 : undefined));
  }

  if (hasDefaultType) await v.api("PUT", `/vhosts/${v.name}`, { default_queue_type: defaultType });
  const classic = { "x-queue-type": "classic" };
  const toDlq = { ...classic, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dlq" };
  for (const name of ["work", "other"]) await ch.assertQueue(name, { arguments: toDlq });
  await ch.assertQueue("pushed-out", { arguments: classic });
  for (const exchange of EXCHANGES) await ch.assertExchange(exchange, "fanout");
  const bindWork = () => Promise.all(EXCHANGES.map((exchange) => ch.bindQueue("work", exchange, "")));

  // Only a quorum queue that refuses publishers lets dead letters past its limit.
  const canOverfill = isQuorum(dlq) && dlq.overflow === "reject-publish";
  const size = { roomy: 5 * count + 50, full: count, "over-full": canOverfill ? Math.ceil(count / 4) : count }[
    dlq.fill
  ];
  const deliveryLimit = await declare("dlq", dlq, size);
  await bindWork();
  const withPriorities = dlq.priorities || target.priorities;
  for (const [index, id] of ids(count).entries()) {
    const priority = withPriorities ? [0, 9, 9][index % 3] : undefined;
    await send(v, EXCHANGES[index % EXCHANGES.length], "order.created", [id], priority);
  }
  await reject(v, "work", count);
  if (!(dlq.ttl < 60_000)) await filled(v, "dlq", count);

  await ch.deleteQueue("work");
  const deadLetters = target.deadLetters && { "dead-letter-exchange": "", "dead-letter-routing-key": "pushed-out" };
  await declare("work", target, target.size, deadLetters || {});
  await bindWork();
  const older = target.ttl < 60_000 ? [] : ids(target.older, "older");
  await send(v, "", "work", older);
  return {
    sent: [...ids(count), ...older],
    deliveryLimit,
    mayTrickle: dlq.limit === undefined || dlq.fill === "roomy" || (canOverfill && deliveryLimit !== 0),
    isTightInBytes: isQuorum(dlq) && dlq.limit === "bytes" && dlq.fill !== "roomy",
  };
}

async function send(v: Vhost, exchange: string, key: string, all: string[], priority?: number) {
  for (const messageId of all) v.ch.publish(exchange, key, BODY, { messageId, priority, persistent: true });
  await v.ch.waitForConfirms();
}

function idsIn(ndjson: string, v: Vhost): string[] {
  const lines = ndjson
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
  return lines.filter((line) => line.vhost === v.name).map((line) => line.properties.messageId);
}

/** The messages of this vhost in the kept files. */
export async function keptIds(v: Vhost) {
  const kept = join(process.env.XDG_STATE_HOME, "lazaret", "kept");
  const found: string[] = [];
  for (const name of await readdir(kept).catch(() => [])) {
    // Other tests of the run keep files of hundreds of megabytes.
    if (((await stat(join(kept, name)).catch(() => undefined))?.size ?? 0) > 20e6) continue;
    found.push(...idsIn(await readFile(join(kept, name), "utf8").catch(() => ""), v));
  }
  return found;
}
