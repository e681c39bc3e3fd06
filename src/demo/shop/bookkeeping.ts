import type { PublishOptions } from "../../consumer/outgoing.js";
import type { Route } from "../../message/message.js";
import { spread } from "./backlog.js";
import { type Fault, jsonField, longId, type Naming, plainTopology, type ShopService } from "./service.js";

function faultOf(body: Buffer): Fault | undefined {
  const [entry, account] = [jsonField(body, "entryId"), jsonField(body, "account")];
  if (account === undefined) {
    return { type: "java.lang.NullPointerException", message: `Entry ${entry} has no account` };
  }
  if (account !== "sales") {
    return { type: "java.lang.IllegalStateException", message: `Entry ${entry}: account "${account}" is closed` };
  }
  return undefined;
}

/** The headers that Spring Cloud Stream adds with `republishToDlq`. */
function headersOf({ type, message }: Fault, from: Route): Record<string, unknown> {
  return {
    "x-exception-message": message,
    "x-exception-stacktrace": [
      "org.springframework.messaging.MessageHandlingException: error occurred in message handler [ledger]",
      "\tat org.springframework.integration.handler.AbstractMessageHandler.handleMessage(AbstractMessageHandler.java:73)",
      `Caused by: ${type}: ${message}`,
      "\tat com.example.shop.Ledger.post(Ledger.java:57)",
      "\tat com.example.shop.LedgerConsumer.accept(LedgerConsumer.java:24)",
      "\t... 30 more\n",
    ].join("\n"),
    "x-original-exchange": from.exchange,
    "x-original-routingKey": from.routingKey,
  };
}

/** A simulated Spring Cloud Stream consumer, whose bodies hold 64-bit ids. */
export function bookkeeping({ prefix, exchange }: Naming): ShopService {
  const queue = `${prefix}billing.ledger`;
  const dlq = `${queue}.dlq`;
  const route = { exchange, routingKey: "ledger.entry" };
  const toDlq = { exchange: `${prefix}DLX`, routingKey: queue };
  const entry = (number: number, account: string | null): PublishOptions & { body: Buffer } => ({
    ...route,
    body: Buffer.from(
      `{"entryId":${longId(number)},"account":${JSON.stringify(account)},"cents":${500 + ((number * 377) % 9000)}}`,
    ),
    properties: { contentType: "application/json" },
  });
  const parked = (times: Date[], first: number, account: string | null): PublishOptions[] =>
    times.map((timestamp, index) => {
      const { body, properties } = entry(first + index, account);
      const headers = headersOf(faultOf(body) as Fault, route);
      return { ...toDlq, body, properties: { ...properties, timestamp }, headers };
    });

  return {
    topology: plainTopology(
      [
        { name: dlq, role: "dead-letter", binding: toDlq },
        {
          name: queue,
          role: "work",
          binding: route,
          arguments: { "x-dead-letter-exchange": toDlq.exchange, "x-dead-letter-routing-key": queue },
        },
      ],
      { [toDlq.exchange]: "direct" },
    ),
    dlq: { name: dlq, archived: true },
    open: (connections) =>
      connections.consumePlainly(queue, (delivery) => {
        const fault = faultOf(delivery.body);
        return fault ? connections.republish(delivery, toDlq, headersOf(fault, delivery)) : delivery.ack();
      }),
    backlog: () => [...parked(spread(46, 11, 0), 3000, "vouchers"), ...parked(spread(7, 5.5, 4), 3100, null)],
    traffic: (serial) => entry(5000 + serial, serial % 15 === 4 ? "vouchers" : "sales"),
  };
}
