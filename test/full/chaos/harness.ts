import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import type { Broker } from "../../../src/demo/broker/broker.js";
import { defineQueue, PublishError, type QueueOptions } from "../../../src/index.js";
import { ownBroker } from "../../support/broker.js";
import { built, startNode } from "../../support/child.js";
import { client } from "../../support/client.js";
import { tempFolder } from "../../support/folder.js";
import { ledger } from "../../support/ledger.js";
import { proxy } from "../../support/proxy.js";
import { until } from "../../support/until.js";
import { type Vhost, vhost } from "../../support/vhost.js";
import { fateOf, type Plan, scheduleOf } from "./schedule.js";

const QUEUES = (["quorum", "classic"] as const).map(
  (type) => ({ name: type, type, retry: { delays: ["200ms", "1s"] } }) satisfies QueueOptions,
);
/** A quorum queue declared just before a `kill -9` can come back unusable, and nothing shows when that risk is over. */
const SETTLE_MS = 6000;
const BATCHES = 100;
const PROGRESS_MS = 120_000;
/** The broker tries a dead letter again after three minutes if its target was not up yet. */
const DRAIN_MS = 240_000;

/** Runs `program`, a consumer in this folder, through the faults of `plan`, and gives the ids by where they ended. */
export async function runChaos(program: string, plan: Plan) {
  const broker = await ownBroker();
  const v = await vhost(broker);
  const publisher = await client(v.url, { maxReconnectDelay: "1s", confirmTimeout: "2m" });
  for (const queue of QUEUES) await (await publisher.consume(defineQueue(queue), () => {})).close();
  const settled = sleep(SETTLE_MS);

  const handled = handledLog();
  const consumers = await Promise.all(Array.from({ length: plan.consumers }, () => consumer(program, v, handled.path)));
  await settled;

  // A publish without a confirm is not sent again, so every duplicate is the consumer's or the broker's.
  const sent: number[] = [];
  const unconfirmed = new Set<number>();
  let nextId = 0;
  async function send() {
    const id = nextId++;
    const body = { id, fate: fateOf(plan.seed, id) };
    try {
      await publisher.publish({ routingKey: QUEUES[id % QUEUES.length].name, messageId: String(id), body });
      sent.push(id);
    } catch (error) {
      if (!(error instanceof PublishError)) throw error;
      unconfirmed.add(id);
    }
  }
  const batch = Math.ceil(plan.messages / BATCHES);
  const publish = (count: number) => Promise.all(Array.from({ length: count }, send));
  async function publishUpTo(total: number) {
    while (sent.length < total) await publish(Math.min(batch, total - sent.length));
  }

  for (const { kind, after, target } of scheduleOf(plan)) {
    await publishUpTo(after);
    // Each fault strikes a batch that is being published and handled.
    const underWay = handled.read().length + batch / 10;
    const published = publish(batch);
    await until(() => handled.read().length >= underWay, "the consumers to work", PROGRESS_MS);
    if (kind === "kill consumer") await consumers[target].killAndReplace();
    else if (kind === "cut connections") consumers[target].cut();
    else await broker.kill().then(() => broker.restart());
    await published;
  }
  await publishUpTo(plan.messages);

  // The broker's counts lag, and a message on its way between two queues can be missed by one look.
  let emptyLooks = 0;
  const drained = async () => {
    const before = handled.read().length;
    const empty = (await backlog(broker, v)).length === 0 && handled.read().length === before;
    emptyLooks = empty ? emptyLooks + 1 : 0;
    return emptyLooks === 2;
  };
  // What has not drained by then is counted as stuck.
  await until(drained, "the queues to drain", DRAIN_MS).catch(() => {});
  const ended = (await Promise.all(consumers.map((each) => each.stop()))).flat();

  const parked = await readAll(v, (await queuesOf(broker, v)).filter(isDlq));
  const stuck = await readAll(v, await backlog(broker, v));
  const book = ledger(sent);
  for (const id of [...handled.read(), ...parked, ...stuck]) book.seen(id);
  return {
    sent,
    unconfirmed,
    handled: new Set(handled.read()),
    parked: new Set(parked),
    stuck,
    lost: book.lost(),
    duplicated: book.duplicated(),
    /** Seen, though never published. */
    invented: book.unexpected().filter((id) => !unconfirmed.has(id)),
    /** The standard error of each consumer process that ended without being killed. */
    crashes: ended.filter(({ signal }) => signal !== "SIGKILL").map(({ stderr }) => stderr),
  };
}

/** The file that the consumers append to. `read` gives every id in it so far. */
function handledLog() {
  const path = join(tempFolder(), "handled");
  const file = openSync(path, "a+");
  onTestFinished(() => closeSync(file));
  const ids: number[] = [];
  let partial = "";
  function read() {
    const lines = (partial + readFileSync(file, "utf8")).split("\n");
    partial = lines.pop() as string;
    for (const line of lines) ids.push(Number(line));
    return ids;
  }
  return { path, read };
}

/** A consumer process behind a proxy of its own. */
async function consumer(program: string, v: Vhost, ledgerPath: string) {
  const line = await proxy(v.url);
  const settings = JSON.stringify({ url: line.url, library: built("index.js"), ledger: ledgerPath, queues: QUEUES });
  const lives: ReturnType<typeof startNode>[] = [];
  async function start() {
    const life = startNode([fileURLToPath(new URL(program, import.meta.url)), settings]);
    lives.push(life);
    await until(() => life.stdout.includes("consuming") || life.child.exitCode !== null, "a start", PROGRESS_MS);
  }
  function stop() {
    lives.at(-1)?.child.kill("SIGKILL");
    return Promise.all(lives.map(({ done }) => done));
  }
  await start();
  return { cut: line.cut, stop, killAndReplace: () => stop().then(start) };
}

interface QueueDepth {
  name: string;
  /** Also the unacked, and the dead letters that a quorum queue still holds. */
  messages: number;
}

const isDlq = ({ name }: QueueDepth) => name.endsWith(".dlq");

async function queuesOf(broker: Broker, v: Vhost): Promise<QueueDepth[]> {
  return JSON.parse(await broker.ctl("list_queues", "-p", v.name, "name", "messages", "--formatter", "json"));
}

async function backlog(broker: Broker, v: Vhost) {
  return (await queuesOf(broker, v)).filter((queue) => !isDlq(queue) && queue.messages !== 0);
}

/** Takes the ready messages of `queues`. One that the broker holds out of reach is therefore counted as lost. */
async function readAll(v: Vhost, queues: QueueDepth[]) {
  const messages = await Promise.all(queues.map(({ name }) => v.drain(name)));
  return messages.flat().map(({ properties }) => Number(properties.messageId));
}
