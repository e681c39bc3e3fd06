import type { ReactNode } from "react";
import { useQueues } from "../api/read";
import { isRefused } from "../api/request";
import { Notice } from "../ui/states";
import { Ago } from "../ui/time";
import { Stop } from "./stop";

/** On every page, since any figure below may be stale while something does not answer. */
export function Outages(): ReactNode {
  const { data, error, dataUpdatedAt } = useQueues();
  if (!data) return null;
  if (isRefused(error, "NO_ANSWER")) {
    return (
      <Notice tone="bad" title="The Lazaret service does not answer.">
        This page was last updated <Ago at={new Date(dataUpdatedAt).toISOString()} />. Check that the service runs; the
        page recovers by itself.
      </Notice>
    );
  }
  return (
    <>
      {!data.archive.ok && (
        <Notice tone="bad" title="The archive does not answer.">
          New dead letters stay in the broker until it does. Check its disk or database.
          <small>{data.archive.error}</small>
        </Notice>
      )}
      {data.stops?.map((stop) => (
        <Stop key={stop.id} stop={stop} />
      ))}
      {data.vhosts.map(({ name, broker, management }) =>
        broker?.ok === false ? (
          <Notice key={name} tone="bad" title={`The broker does not answer for vhost ${name}.`}>
            It was lost <Ago at={broker.since} />. You can still read the archive; counts may be stale. Running replays
            wait, and no new one can be planned. Check RabbitMQ. Lazaret reconnects by itself.
            <small>{broker.error}</small>
          </Notice>
        ) : (
          management?.ok === false && (
            <Notice key={name} tone="warn" title={`The management API does not answer for vhost ${name}.`}>
              Until it does, new queues are not found and the topology is not audited.
              <small>{management.error}</small>
            </Notice>
          )
        ),
      )}
    </>
  );
}
