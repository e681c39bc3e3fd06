import { PermanentError } from "../../consumer/handler-errors.js";
import type { PublishOptions } from "../../consumer/outgoing.js";
import { defineQueue } from "../../topology/definition.js";
import { deadLetterQueueOf } from "../../topology/names.js";
import { planTopology } from "../../topology/plan.js";
import { parkedAt, spread } from "./backlog.js";
import type { Naming, ShopService } from "./service.js";

interface Shipment {
  orderId: string;
  address: { city: string; country: string };
  carrier: string;
}

const ADDRESSES = [
  { city: "Utrecht", country: "NL" },
  { city: "Lyon", country: "FR" },
  { city: "Leeds", country: "GB" },
];
const MISCODED = { city: "Bristol", country: "UK" };
const BROKEN_CARRIER = "freight";

class CarrierError extends Error {
  override name = "CarrierError";
}

function faultOf({ orderId, address, carrier }: Shipment): Error | undefined {
  if (!ADDRESSES.some(({ country }) => country === address.country)) {
    return new PermanentError(`Unknown country "${address.country}" in ${orderId}: expected NL, FR or GB`);
  }
  if (carrier === BROKEN_CARRIER) return new CarrierError(`The label service refused the API key for ${orderId}`);
  return undefined;
}

/** A Lazaret queue with one failure that an edit of the body fixes, and one that dies again after all its retries. */
export function shipments({ prefix, exchange }: Naming): ShopService {
  const routingKey = "shipment.requested";
  const queue = defineQueue({
    name: `${prefix}shipments`,
    bindings: [{ exchange, routingKey }],
    retry: { delays: ["1s", "2s"] },
  });
  const shipment = (number: number, odd: Partial<Shipment> = {}): PublishOptions & { body: Shipment } => ({
    exchange,
    routingKey,
    body: {
      orderId: `order-${number}`,
      address: ADDRESSES[number % ADDRESSES.length] as Shipment["address"],
      carrier: "post",
      ...odd,
    },
    properties: { appId: "warehouse", correlationId: `order-${number}` },
  });
  const parked = (times: Date[], first: number, odd: Partial<Shipment>): PublishOptions[] =>
    times.map((at, index) => {
      const message = shipment(first + index, odd);
      return parkedAt(at, queue, message, faultOf(message.body) as Error);
    });

  return {
    topology: planTopology(queue),
    dlq: { name: deadLetterQueueOf(queue), archived: true },
    open: ({ client }) =>
      client.consume(queue, ({ body }) => {
        const error = faultOf(body as Shipment);
        if (error) throw error;
      }),
    backlog: () => [
      ...parked(spread(4, 7, 0.5), 2000, { address: MISCODED }),
      ...parked(spread(23, 2, 0), 2100, { carrier: BROKEN_CARRIER }),
    ],
    traffic: (serial) => shipment(5000 + serial, serial % 20 === 2 ? { carrier: BROKEN_CARRIER } : {}),
  };
}
