import type { FastifyInstance } from "fastify";
import { Registry } from "prom-client";
import type { ShipperStatus } from "../cold-storage/shipper.js";
import { defineMetric, type Series } from "./metrics.js";
import type { Parts } from "./parts.js";

/** Adds the shippers' metrics to what `/metrics` answers. Only the instance that ships to a store has its gauges. */
export function serveColdMetrics(app: FastifyInstance, { cold, config }: Parts): void {
  if (cold.destinations.length === 0) return;
  const registry = new Registry();
  const perStore = (name: string, help: string, read: (status: ShipperStatus) => Series[1]): void =>
    defineMetric(registry, `cold_${name}`, help, ["store"], () =>
      cold.statuses().map((status) => [{ store: status.store }, read(status)]),
    );
  perStore("up", "Whether the last try to copy to the store worked.", ({ lag, problem }) => lag && problem === null);
  perStore("pending_messages", "Dead letters that are yet to be copied.", ({ lag }) => lag?.pending);
  perStore("lag_seconds", "How long the oldest of those has been in the archive.", ({ lag }) => {
    return lag && (lag.oldestAt === null ? 0 : Math.max(0, Date.now() - lag.oldestAt) / 1000);
  });
  perStore("refused_messages", "Dead letters that the store will not take.", ({ lag }) => lag?.refused);
  perStore("shipped_messages_total", "Dead letters that the store has confirmed.", ({ shipped }) => shipped);
  perStore("failures_total", "Tries that failed, in whole or in part.", ({ failures }) => failures);

  app.addHook("onSend", async ({ routeOptions }, { statusCode }, payload) => {
    const isScrape = routeOptions.url === `${config.pathPrefix}/metrics` && statusCode === 200;
    return isScrape ? `${payload}\n${await registry.metrics()}` : payload;
  });
}
