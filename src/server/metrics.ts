import { Counter, collectDefaultMetrics, Gauge, Registry } from "prom-client";
import type { Alerts } from "../alerts/alerts.js";
import { RULE_NAMES } from "../alerts/config.js";
import type { Place } from "../archive/letter.js";
import type { ShipperStatus } from "../cold-storage/shipper.js";
import type { RuleStatus } from "../jobs/rules/rules.js";
import type { Monitor } from "../monitor/monitor.js";
import { type BrokerSnapshot, currentModel, type WatchedDlq } from "../monitor/snapshot.js";
import type { ArchiverStatus } from "../operations/archiver/archiver.js";

interface MetricSources {
  monitor: Pick<Monitor, "snapshots" | "archive">;
  alerts: Pick<Alerts, "firing" | "channels">;
  archivers(): (Place & Pick<ArchiverStatus, "state" | "archived" | "merged">)[];
  shippers(): ShipperStatus[];
}

/** The most DLQs with series of their own. The rest are summed under `queue=""`, which no queue is called. */
export const MAX_QUEUES = 200;

/** A count that is unknown has no series, so that it is not taken for zero. */
type Series = [labels: Record<string, string>, value: number | boolean | null | undefined];

/**
 * The registry behind `/metrics`. A scrape reads what the last polls saw, and asks neither the broker nor the archive.
 * A label's value is one of a fixed list, a name from the config, or one of at most `MAX_QUEUES` queue names.
 */
export function createMetrics({ monitor, alerts, archivers, shippers }: MetricSources): Registry {
  const registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // These are gauges named like counters, which promtool refuses. The same values are also reported by type.
  for (const name of ["handles", "requests", "resources"]) registry.removeSingleMetric(`nodejs_active_${name}_total`);

  /** Adds a metric that is read at each scrape. It is a counter if its name ends in `_total`. */
  function define(name: string, help: string, labelNames: string[], read: () => Series[]): void {
    const collect = (): void => {
      metric.reset();
      for (const [labels, value] of read())
        if (value !== null && value !== undefined) metric.inc(labels, Number(value));
    };
    const settings = { name: `lazaret_${name}`, help, labelNames, registers: [registry], collect };
    const metric: Pick<Counter, "inc" | "reset"> = name.endsWith("_total")
      ? new Counter(settings)
      : new Gauge(settings);
  }
  const perVhost = (name: string, help: string, read: (snapshot: BrokerSnapshot) => Series[1]): void =>
    define(name, help, ["vhost"], () =>
      monitor.snapshots().map((snapshot) => [{ vhost: snapshot.vhost }, read(snapshot)]),
    );
  const nameQueues = queueNamer();
  const dlqs = (): { labels: Record<string, string>; dlq: WatchedDlq }[] =>
    nameQueues(monitor.snapshots().flatMap((snapshot) => snapshot.dlqs));

  define("open_dead_letters", "Dead letters that nobody has dealt with.", ["vhost", "queue", "place"], () =>
    dlqs().flatMap(({ labels, dlq }): Series[] => [
      [{ ...labels, place: "broker" }, dlq.inBroker],
      [{ ...labels, place: "archive" }, dlq.inArchive],
    ]),
  );
  define("oldest_dead_letter_timestamp_seconds", "When the oldest open dead letter failed.", ["vhost", "queue"], () => {
    const oldest = new Map<string, Series>();
    for (const { labels, dlq } of dlqs()) {
      const key = JSON.stringify(labels);
      const earlier = Number(oldest.get(key)?.[1] ?? Number.POSITIVE_INFINITY);
      if (dlq.oldestAt !== null) oldest.set(key, [labels, Math.min(earlier, dlq.oldestAt / 1000)]);
    }
    return [...oldest.values()];
  });
  perVhost("stuck_dead_letters", "Dead letters that quorum queues cannot hand on.", (snapshot) => {
    const queues = currentModel(snapshot)?.queues;
    return queues && [...queues.values()].reduce((sum, { counts }) => sum + (counts.held ?? 0), 0);
  });
  perVhost("unconsumed_messages", "Ready messages in work queues that have no consumer.", (snapshot) => {
    const dlqNames = new Set(snapshot.dlqs.map(({ name }) => name));
    const work = currentModel(snapshot)?.withRole("work");
    const unconsumed = work?.filter(({ name, counts }) => !dlqNames.has(name) && counts.consumers === 0);
    return unconsumed?.reduce((sum, { counts }) => sum + (counts.ready ?? 0), 0);
  });
  perVhost(
    "reading_stops",
    "Readers of a queue that failed attempts have stopped, until an operator resumes them.",
    (snapshot) => (snapshot.archiveRead ? snapshot.stops.length : undefined),
  );
  perVhost("broker_up", "Whether the broker answered over AMQP.", ({ broker }) => broker.ok);
  perVhost("management_up", "Whether the management API answered.", ({ management }) => management?.ok);
  perVhost("last_poll_timestamp_seconds", "When the last poll ended.", ({ at }) => at / 1000);
  define("archive_up", "Whether the archive can be read and written.", [], () => [[{}, monitor.archive.ok]]);

  // The config may name more queues than get a label.
  const drained = (read: (status: ReturnType<typeof archivers>[number]) => Series[1]) => (): Series[] =>
    archivers().map((status, index) => [
      { vhost: status.vhost, queue: index < MAX_QUEUES ? status.queue : "" },
      read(status),
    ]);
  const byQueue = ["vhost", "queue"];
  const [archived, merged] = [drained((status) => status.archived), drained((status) => status.merged)];
  const waiting = drained(({ state }) => state === "waiting" || state === "stopped");
  define("archived_messages_total", "Dead letters stored in the archive.", byQueue, archived);
  define("merged_messages_total", "Redeliveries of dead letters that the archive had already.", byQueue, merged);
  define("archivers_waiting", "Archivers that a problem keeps from consuming.", byQueue, waiting);

  const perRule = (name: string, help: string, read: (rule: RuleStatus) => Series[1]): void =>
    define(`rule_${name}`, help, ["vhost", "rule"], () =>
      monitor
        .snapshots()
        .flatMap(({ vhost, rules }) => rules.map((rule): Series => [{ vhost, rule: rule.name }, read(rule)])),
    );
  perRule("waiting_messages", "Dead letters that the rule will still retry.", ({ counts }) => counts.waiting);
  perRule("retried_messages_total", "Replays that the rule has sent.", ({ counts }) => counts.retried);
  // It is no counter, because a late death takes one off.
  perRule("recovered_messages", "Replays that have not died again.", ({ counts }) => counts.recovered);
  perRule("given_up_messages_total", "Dead letters left after their last attempt.", ({ counts }) => counts.givenUp);
  perRule("paused", "Whether an operator has paused the rule.", ({ state }) => state === "paused");
  perRule("backing_off", "Whether the rule only probes.", ({ state }) => state === "backing-off");
  define("rule_uncovered_dead_letters", "Open dead letters in a rule's queue that no rule will retry.", byQueue, () =>
    dlqs().flatMap(({ labels, dlq }): Series[] => (labels.queue === "" ? [] : [[labels, dlq.withoutRetries?.open]])),
  );

  define("alerts_firing", "Alerts that fire now, those folded into a storm included.", ["rule"], () => {
    const firing = alerts.firing().filter(({ kind }) => kind !== "storm");
    return RULE_NAMES.map((rule) => [{ rule }, firing.filter((alert) => alert.rule === rule).length]);
  });
  define("alert_deliveries_pending", "Starts and ends of alerts that wait for a channel.", ["channel"], () =>
    alerts.channels().map(({ name, pending }) => [{ channel: name }, pending]),
  );
  define("alert_delivery_attempts_total", "Requests to a channel, by how they ended.", ["channel", "outcome"], () =>
    alerts.channels().flatMap((status) => {
      const outcomes = ["sent", "retried", "failed"] as const;
      return outcomes.map((outcome): Series => [{ channel: status.name, outcome }, status[outcome]]);
    }),
  );
  if (shippers().length === 0) return registry;

  // Only the instance that ships to a store has that store's gauges.
  const perStore = (name: string, help: string, read: (status: ShipperStatus) => Series[1]): void =>
    define(`cold_${name}`, help, ["store"], () => shippers().map((status) => [{ store: status.store }, read(status)]));
  perStore("up", "Whether the last try to copy to the store worked.", ({ lag, problem }) => lag && problem === null);
  perStore("pending_messages", "Dead letters that are yet to be copied.", ({ lag }) => lag?.pending);
  perStore("lag_seconds", "How long the oldest of those has been in the archive.", ({ lag }) => {
    return lag && (lag.oldestAt === null ? 0 : Math.max(0, Date.now() - lag.oldestAt) / 1000);
  });
  perStore("refused_messages", "Dead letters that the store will not take.", ({ lag }) => lag?.refused);
  perStore("shipped_messages_total", "Dead letters that the store has confirmed.", ({ shipped }) => shipped);
  perStore("failures_total", "Tries that failed, in whole or in part.", ({ failures }) => failures);
  return registry;
}

/**
 * Gives DLQs their labels, the fullest first. A DLQ keeps its label for as long as it exists, so that series do not
 * come and go as depths change.
 */
function queueNamer(): (dlqs: WatchedDlq[]) => { labels: Record<string, string>; dlq: WatchedDlq }[] {
  const keyOf = ({ vhost, name }: WatchedDlq): string => JSON.stringify([vhost, name]);
  let named = new Set<string>();
  return (dlqs) => {
    const keys = dlqs.toSorted((a, b) => (b.open ?? 0) - (a.open ?? 0)).map(keyOf);
    named = new Set(keys.filter((key) => named.has(key)));
    for (const key of keys) if (named.size < MAX_QUEUES) named.add(key);
    return dlqs.map((dlq) => ({ labels: { vhost: dlq.vhost, queue: named.has(keyOf(dlq)) ? dlq.name : "" }, dlq }));
  };
}
