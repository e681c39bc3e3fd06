import { gunzipSync, gzipSync } from "node:zlib";
import type { PublishOptions } from "../../consumer/outgoing.js";
import { readDeaths } from "../../message/deaths.js";
import { directTo } from "../../message/message.js";
import { jsonField, type Naming, plainTopology, type ShopService } from "./service.js";

const ROUNDS = 2;
const WAIT_MS = 500;
const MAX_BODY_BYTES = 2 ** 20;

function isDeliverable(body: Buffer): boolean {
  try {
    return jsonField(gunzipSync(body, { maxOutputLength: MAX_BODY_BYTES }), "to")?.includes("@") === true;
  } catch {
    return false;
  }
}

/** A consumer without a framework: it rejects into a wait queue and counts its rounds in `x-death`. Bodies are gzip. */
export function emails({ prefix, exchange }: Naming): ShopService {
  const queue = `${prefix}emails`;
  const [wait, dlq] = [`${queue}.wait`, `${queue}.dlq`];
  const route = { exchange, routingKey: "email.send" };
  const deadLetterTo = (name: string): Record<string, string> => ({
    "x-dead-letter-exchange": "",
    "x-dead-letter-routing-key": name,
  });
  const email = (number: number, isMistyped: boolean): PublishOptions => {
    const to = `customer-${number}${isMistyped ? "." : "@"}example.com`;
    const body = gzipSync(JSON.stringify({ to, template: "receipt", orderId: `order-${number}` }));
    return { ...route, body, properties: { contentType: "application/json", contentEncoding: "gzip" } };
  };

  return {
    topology: plainTopology([
      { name: dlq, role: "dead-letter" },
      { name: wait, role: "wait", arguments: { "x-message-ttl": WAIT_MS, ...deadLetterTo(queue) } },
      { name: queue, role: "work", arguments: deadLetterTo(wait), binding: route },
    ]),
    dlq: { name: dlq, archived: false },
    open: (connections) =>
      connections.consumePlainly(queue, (delivery) => {
        if (isDeliverable(delivery.body)) return delivery.ack();
        const deaths = readDeaths(delivery.properties.headers.toObject());
        const rounds = deaths.find((death) => death.queue === queue)?.count ?? 0;
        return rounds < ROUNDS ? delivery.reject() : connections.republish(delivery, directTo(dlq));
      }),
    // These really pass through the retry loop, so that the broker writes their `x-death`.
    backlog: () => Array.from({ length: 9 }, (_, index) => email(4500 + index, true)),
    traffic: (serial) => email(5000 + serial, serial % 30 === 8),
  };
}
