import { once } from "node:events";
import { createServer, type IncomingHttpHeaders } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import type { Alert } from "../../src/alerts/alert.js";
import { alertsSchema } from "../../src/alerts/config.js";
import { openArchive } from "../../src/archive/database.js";
import type { BrokerReading } from "../../src/monitor/broker-reader.js";
import { type ArchiveReading, composeSnapshot } from "../../src/monitor/compose.js";
import { DepthTracker } from "../../src/monitor/depth-tracker.js";
import { Model } from "../../src/topology/model/model.js";
import type { Counts } from "../../src/topology/model/snapshot.js";
import { newDatabase } from "../support/postgres.js";

export const SECRET = `whsec_${Buffer.alloc(32, "signing secret").toString("base64")}`;
export const ROUTING_KEY = "0123456789abcdef0123456789abcdef";
export const SECRET_PATH = "/services/T0/B0/hunter2";
export const FAILURE = {
  id: "0badc0de",
  failedQueue: "orders",
  errorType: "TypeError",
  pattern: "order # has no total",
  reason: null,
  count: 3,
};

export const configOf = (section: object = {}) => alertsSchema.parse(section);

export function alertOf(changes: Partial<Alert> = {}): Alert {
  return {
    id: crypto.randomUUID(),
    rule: "open",
    severity: "error",
    kind: "single",
    vhost: "/",
    queue: "orders.dlq",
    group: null,
    summary: "It has dead letters",
    advice: "Replay them.",
    failure: FAILURE,
    startedAt: 1_700_000_000_000,
    endedAt: null,
    deliveries: [],
    ...changes,
  };
}

export async function tempArchive() {
  const archive = await openArchive(await newDatabase());
  onTestFinished(() => archive.close());
  return archive;
}

type Answer = { status: number; headers?: Record<string, string>; body?: string; afterMs?: number } | "hang";

/** A loopback receiver of alerts. It gives `answers` in turn, and then `usual`. */
export async function receiver(...answers: Answer[]) {
  // biome-ignore lint/suspicious/noExplicitAny: each channel has its own JSON
  const requests: { headers: IncomingHttpHeaders; body: string; json: any }[] = [];
  const server = createServer(async (request, response) => {
    const body = await text(request);
    requests.push({ headers: request.headers, body, json: body && JSON.parse(body) });
    const answer = answers.shift() ?? self.usual;
    if (answer === "hang") return;
    setTimeout(() => response.writeHead(answer.status, answer.headers).end(answer.body), answer.afterMs);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => server.close().closeAllConnections();
  onTestFinished(close);
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}${SECRET_PATH}`;
  const self = {
    url,
    requests,
    close,
    usual: { status: 200, body: "ok" } as Answer,
    webhook: (name = "webhook") => ({ type: "webhook", name, url, secret: SECRET }),
    /** What a webhook was told, such as "firing open orders.dlq". */
    told: () => requests.map(({ json: { type, data } }) => `${type.slice(6)} ${data.rule} ${data.queue ?? ""}`.trim()),
  };
  return self;
}

/** What one poll finds. */
export interface Poll {
  /** The management API's counts. A name that ends in ".dlq" is a DLQ. */
  queues?: Record<string, Counts>;
  /** The ready messages of the queues that are archived. */
  drained?: Record<string, number>;
  /** Open in the archive. */
  archived?: Record<string, number>;
  newGroups?: ArchiveReading["newGroups"];
  down?: ("broker" | "management" | "archive")[];
}

/** Turns polls into what the rules get, by way of the monitor's own composition. */
export function poller(vhost = "/", brokerVersion = "4.2.5") {
  const depths = new DepthTracker(300_000);
  let model: Model | undefined;
  return ({ queues = {}, drained = {}, archived = {}, newGroups = [], down = [] }: Poll, at: number) => {
    const health = (part: (typeof down)[number]) => {
      const ok = !down.includes(part);
      return { ok, since: 0, error: ok ? null : `The ${part} is down.` };
    };
    const kind = { type: "quorum", durable: true, autoDelete: false, exclusive: false, arguments: {} };
    if (health("management").ok) {
      model = new Model({
        source: "broker",
        vhost,
        brokerVersion,
        queues: Object.entries(queues).map(([name, counts]) => ({ name, ...kind, counts })),
        exchanges: [],
        bindings: [],
        policies: [],
        operatorPolicies: [],
        notes: [],
      });
    }
    const exact = Object.entries(health("broker").ok ? drained : {});
    const reading: BrokerReading = {
      vhost,
      broker: health("broker"),
      management: health("management"),
      model,
      notes: [],
      counts: new Map(exact.map(([name, ready]) => [name, { ready, consumers: 1 }])),
    };
    const held = Object.entries(archived).map(([name, open]) => {
      return [name, { open, oldestAt: open ? 0 : null, topFailure: open ? FAILURE : null, arrivals: open }] as const;
    });
    const stored = health("archive").ok ? { queues: new Map(held), newGroups, stops: [] } : undefined;
    const followed = { queues: Object.keys(drained).map((name) => ({ name, archived: true })), notes: [] };
    return { snapshot: composeSnapshot(reading, followed, stored, depths, at), archive: health("archive") };
  };
}

export function manyDlqs(count: number, messages: number) {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`q${index}.dlq`, { messages }]));
}
