import { type Naming, plainTopology, type ShopService } from "./service.js";

/** A route that would lose what is rejected, for the audit to find: a direct exchange knows no wildcards. */
export function analytics({ prefix, exchange }: Naming): ShopService {
  const queue = `${prefix}analytics`;
  const [dlx, routingKey] = [`${queue}.dlx`, "page.viewed"];
  return {
    topology: plainTopology(
      [
        { name: `${queue}.dlq`, role: "dead-letter", binding: { exchange: dlx, routingKey: "#" } },
        { name: queue, role: "work", arguments: { "x-dead-letter-exchange": dlx }, binding: { exchange, routingKey } },
      ],
      { [dlx]: "direct" },
    ),
    open: (connections) => connections.consumePlainly(queue, (delivery) => delivery.ack()),
    backlog: () => [],
    traffic: (serial) => ({ exchange, routingKey, body: { path: `/products/${serial % 40}` } }),
  };
}
