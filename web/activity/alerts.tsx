import { type ReactNode, useState } from "react";
import type { ApiAlert, ApiAlertPage } from "../../src/server/schemas/alerts";
import { usePages, useQueues } from "../api/read";
import { href } from "../route";
import { figure, span } from "../ui/figures";
import { Badge, Empty, Loaded, More } from "../ui/states";
import { Ago, Clock } from "../ui/time";
import { SnoozeButton } from "./snooze";

export function AlertHistory(): ReactNode {
  const pages = usePages<ApiAlertPage>("alerts");
  const alerts = pages.data?.pages.flatMap((page) => page.alerts) ?? [];
  return (
    <Loaded query={pages}>
      {() =>
        alerts.length === 0 ? (
          <Empty title="No alert has fired yet.">
            <p>
              <code>lazaret test-alert</code> shows whether one would reach you.
            </p>
          </Empty>
        ) : (
          <>
            <AlertList alerts={alerts} />
            <More pages={pages} />
          </>
        )
      }
    </Loaded>
  );
}

/** Shows the first `folded` until asked for all. */
export function AlertList({ alerts, folded }: { alerts: ApiAlert[]; folded?: number }): ReactNode {
  const [count, setCount] = useState(folded);
  const dlqs = useQueues().data?.queues ?? [];
  const linkOf = ({ vhost, queue, group }: ApiAlert): string =>
    dlqs.some((dlq) => dlq.vhost === vhost && dlq.name === queue)
      ? href("/failures", { vhost, queue, group })
      : href("/topology", { vhost, queue });
  return (
    <>
      <ul className="entries">
        {alerts.slice(0, count).map((alert) => (
          <Entry key={alert.id} alert={alert} link={alert.queue === null ? undefined : linkOf(alert)} />
        ))}
      </ul>
      {alerts.length > (count ?? alerts.length) && (
        <div className="more">
          <button type="button" onClick={() => setCount(undefined)}>
            Show all {figure(alerts.length)} alerts
          </button>
        </div>
      )}
    </>
  );
}

function Entry({ alert, link }: { alert: ApiAlert; link?: string }): ReactNode {
  const { severity, summary, advice, startedAt, endedAt, snooze, unrouted } = alert;
  // A start is sent again after a snooze. Only the latest is shown.
  const deliveries = new Map(alert.deliveries.map((delivery) => [`${delivery.channel} ${delivery.event}`, delivery]));
  return (
    <li>
      <div className="mark">
        {endedAt ? <Badge>ended</Badge> : <Badge tone={severity === "warning" ? "warn" : "bad"}>{severity}</Badge>}
      </div>
      <div>
        {link ? <a href={link}>{summary}</a> : summary}
        <small>{endedAt ? `It lasted ${span(Date.parse(endedAt) - Date.parse(startedAt))}.` : advice}</small>
        {unrouted && (
          <small>
            <Badge tone="bad">no channel</Badge> No channel takes this alert, so nobody was told.
          </small>
        )}
        {snooze && (
          <small>
            <Badge>snoozed</Badge> Until <Clock at={snooze.until} />, by {snooze.actor}: {snooze.reason}
          </small>
        )}
        {[...deliveries].map(([key, { channel, event, state, error }]) => (
          <small key={key}>
            {state === "sent" ? `Sent to ${channel} as ${event}.` : <Badge tone="bad">not sent to {channel}</Badge>}
            {state !== "sent" && (error ?? "It waits its turn.")}
          </small>
        ))}
        <SnoozeButton alert={alert} />
      </div>
      <Ago at={startedAt} />
    </li>
  );
}
