import { randomUUID } from "node:crypto";
import type { PublishOptions } from "../../consumer/outgoing.js";
import { spread } from "./backlog.js";
import { type Fault, jsonField, type Naming, plainTopology, type ShopService } from "./service.js";

const CATALOGUE = ["KB-204", "MS-310", "LP-118"];
const WITHDRAWN = "CB-077";
const TIMEOUT: Fault = { type: "System.TimeoutException", message: "The warehouse API gave no answer in 5 s" };

function unknownSku(sku: string | undefined): Fault {
  return { type: "System.Collections.Generic.KeyNotFoundException", message: `SKU ${sku} is not in the catalogue` };
}

/** A simulated MassTransit consumer. A replay of its timeouts succeeds, and one of its unknown SKU fails again. */
export function stock({ prefix, exchange }: Naming): ShopService {
  const queue = `${prefix}reserve-stock`;
  const dlq = `${queue}_error`;
  const route = { exchange, routingKey: "stock.reserve" };
  const toDlq = { ...route, exchange: dlq };
  const headersOf = ({ type, message }: Fault, at: Date): Record<string, unknown> => ({
    "MT-Reason": "fault",
    "MT-Fault-ExceptionType": type,
    "MT-Fault-Message": message,
    "MT-Fault-StackTrace":
      "   at Shop.ReserveStockConsumer.Consume(ConsumeContext`1 context) in /src/ReserveStockConsumer.cs:line 27",
    "MT-Fault-Timestamp": at.toISOString().replace("Z", "0000Z"),
    "MT-Fault-InputAddress": `rabbitmq://localhost/${queue}`,
    "MT-Fault-ConsumerType": "Shop.ReserveStockConsumer",
    "MT-Fault-MessageType": "Shop.Contracts.ReserveStock",
    "MT-Host-MachineName": "stock-2",
  });
  const reservation = (number: number, at: Date, sku = CATALOGUE[number % CATALOGUE.length]): PublishOptions => {
    const messageId = randomUUID();
    const body = {
      messageId,
      messageType: ["urn:message:Shop.Contracts:ReserveStock"],
      message: { orderId: `order-${number}`, sku, quantity: 1 + (number % 4) },
      sentTime: at.toISOString(),
      headers: {},
    };
    return {
      ...route,
      messageId,
      body,
      properties: { contentType: "application/vnd.masstransit+json", timestamp: at },
    };
  };
  const parked = (times: Date[], first: number, fault: Fault, sku?: string): PublishOptions[] =>
    times.map((at, index) => ({ ...reservation(first + index, at, sku), ...toDlq, headers: headersOf(fault, at) }));

  return {
    topology: plainTopology(
      [
        { name: dlq, role: "dead-letter", binding: { exchange: dlq, routingKey: "" } },
        { name: queue, role: "work", binding: route, arguments: { "x-dead-letter-exchange": dlq } },
      ],
      { [dlq]: "fanout" },
    ),
    dlq: { name: dlq, archived: true },
    open: (connections) =>
      connections.consumePlainly(queue, (delivery) => {
        const sku = jsonField(delivery.body, "message", "sku");
        if (CATALOGUE.includes(sku ?? "")) return delivery.ack();
        return connections.republish(delivery, toDlq, headersOf(unknownSku(sku), new Date()));
      }),
    backlog: () => [
      ...parked(spread(31, 8.5, 6), 4000, TIMEOUT),
      ...parked(spread(12, 4, 0), 4100, unknownSku(WITHDRAWN), WITHDRAWN),
    ],
    traffic: (serial) => reservation(5000 + serial, new Date(), serial % 25 === 6 ? WITHDRAWN : undefined),
  };
}
