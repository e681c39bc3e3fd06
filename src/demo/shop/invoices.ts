import type { PublishOptions } from "../../consumer/outgoing.js";
import { jsonField, type Naming, plainTopology, type ShopService } from "./service.js";

const CURRENCIES = ["EUR", "USD", "GBP"];
const CHANNELS = ["web", "app", "phone", "shop", "partner"];

type Flaw = "currency" | "address";

/**
 * A consumer that only rejects, so its dead letters record no error. Two different flaws hide in their one group, for
 * `lazaret why` to find. Sound invoices that expired make a second group, which the console compares the first with.
 */
export function invoices({ prefix, exchange }: Naming): ShopService {
  const queue = `${prefix}invoices`;
  const dlq = `${queue}.dlq`;
  const route = { exchange, routingKey: "invoice.create" };
  const invoice = (number: number, flaw?: Flaw): PublishOptions => ({
    ...route,
    messageId: `invoice-${number}`,
    body: {
      orderId: `order-${number}`,
      currency: flaw === "currency" ? "CHF" : CURRENCIES[number % CURRENCIES.length],
      totalCents: 500 + ((number * 7919) % 20_000),
      channel: CHANNELS[number % CHANNELS.length],
      customer: { name: `Customer ${number % 89}`, ...(flaw !== "address" && { address: { country: "NL" } }) },
    },
  });
  /** As the broker dead-letters a message that nobody took in time. */
  const expired = (number: number): PublishOptions => {
    // RabbitMQ 3.13 drops a published entry that lacks any of these fields.
    const keys = [route.routingKey];
    const death = { queue, reason: "expired", count: 1, time: new Date(), exchange, "routing-keys": keys };
    return { ...invoice(number), exchange: "", routingKey: dlq, headers: { "x-death": [death] } };
  };

  return {
    topology: plainTopology([
      { name: dlq, role: "dead-letter" },
      {
        name: queue,
        role: "work",
        binding: route,
        arguments: { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dlq },
      },
    ]),
    dlq: { name: dlq, archived: true },
    open: (connections) =>
      connections.consumePlainly(queue, (delivery) => {
        const hasRate = CURRENCIES.includes(jsonField(delivery.body, "currency") ?? "");
        const hasAddress = jsonField(delivery.body, "customer", "address", "country") !== undefined;
        return hasRate && hasAddress ? delivery.ack() : delivery.reject();
      }),
    backlog: () => [
      ...Array.from({ length: 40 }, (_, index) => expired(3000 + index)),
      ...Array.from({ length: 84 }, (_, index) => invoice(4000 + index, index % 7 < 5 ? "currency" : "address")),
    ],
    traffic: (serial) => invoice(5000 + serial, serial % 40 === 12 ? "currency" : undefined),
  };
}
