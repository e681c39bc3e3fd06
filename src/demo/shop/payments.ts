import type { PublishOptions } from "../../consumer/outgoing.js";
import { defineQueue } from "../../topology/definition.js";
import { deadLetterQueueOf } from "../../topology/names.js";
import { planTopology } from "../../topology/plan.js";
import { parkedAt, spread } from "./backlog.js";
import { longId, type Naming, type ShopService } from "./service.js";

class GatewayError extends Error {
  override name = "GatewayError";
}

/** A Lazaret queue whose backlog is from an outage that is over. Nothing new is parked, so its DLQ can be emptied. */
export function payments({ prefix, exchange }: Naming): ShopService {
  const routingKey = "payment.requested";
  const queue = defineQueue({
    name: `${prefix}payments`,
    bindings: [{ exchange, routingKey }],
    retry: { delays: ["1s", "3s"] },
  });
  const payment = (number: number): PublishOptions => ({
    exchange,
    routingKey,
    body: `{"paymentId":${longId(number)},"orderId":"order-${number}","cents":${995 + ((number * 731) % 20_000)},"currency":"EUR"}`,
    properties: { contentType: "application/json", appId: "checkout", correlationId: `order-${number}` },
  });
  let charges = 0;

  return {
    topology: planTopology(queue),
    dlq: { name: deadLetterQueueOf(queue), archived: true },
    open: ({ client }) =>
      client.consume(queue, (_, { attempt, replays }) => {
        if (attempt === 1 && replays === 0 && ++charges % 6 === 0) throw new GatewayError("The gateway is busy");
      }),
    backlog: () =>
      spread(140, 3.2, 1.4).map((at, index) => {
        const error = new GatewayError(`The gateway answered 503 for payment ${longId(1000 + index)}`);
        return parkedAt(at, queue, payment(1000 + index), error);
      }),
    traffic: (serial) => payment(5000 + serial),
  };
}
