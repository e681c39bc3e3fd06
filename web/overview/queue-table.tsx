import { type ReactNode, useState } from "react";
import type { ApiQueue } from "../../src/server/schemas/queues";
import { useSession } from "../api/session";
import { href } from "../route";
import { FailureName } from "../ui/failure-name";
import { figure, span } from "../ui/figures";
import { Sparkline } from "../ui/sparks";
import { Badge } from "../ui/states";
import { growthOf } from "./attention";
import { isOldestExact, topFailureLink, topFailureScope } from "./queue-figures";

const FOLDED = 20;

export function QueueTable({ queues }: { queues: ApiQueue[] }): ReactNode {
  const [isUnfolded, setUnfolded] = useState(false);
  const shown = isUnfolded ? queues : queues.slice(0, FOLDED);
  return (
    <>
      <table className="rows">
        <thead>
          <tr>
            <th>Queue</th>
            <th className="number">Open</th>
            <th>Trend</th>
            <th className="number">Oldest</th>
            <th>Top failure</th>
          </tr>
        </thead>
        <tbody>
          {shown.map((queue) => (
            <Row key={JSON.stringify([queue.vhost, queue.name])} queue={queue} />
          ))}
        </tbody>
      </table>
      {shown.length < queues.length && (
        <div className="more">
          <button type="button" onClick={() => setUnfolded(true)}>
            Show all {figure(queues.length)} queues
          </button>
        </div>
      )}
    </>
  );
}

function Row({ queue }: { queue: ApiQueue }): ReactNode {
  const { vhost, name, open, oldestAgeMs, topFailure, history, archived } = queue;
  const { vhosts } = useSession();
  const scope = topFailureScope(queue);
  const place = { vhost, queue: name };
  return (
    <tr>
      <td className="lead name">
        <a href={href("/failures", place)}>{name}</a> {queue.missing && <Badge tone="bad">missing</Badge>}
        {queue.archiver?.problem && <Badge tone="bad">not archiving</Badge>}
        <small>
          {vhosts.length > 1 && `${vhost} · `}
          {archived ? "archived" : "watched"}
          {growthOf(queue) > 0 && " · rising"}
        </small>
      </td>
      <td className={open ? "number count" : "number quiet"} data-label="Open">
        {figure(open)}
      </td>
      <td className="chart">{history && <Sparkline values={history.open} />}</td>
      <td className="number" data-label="Oldest">
        {oldestAgeMs !== null && `${isOldestExact(queue) ? "" : "≥ "}${span(oldestAgeMs)}`}
      </td>
      <td className="fill">
        {topFailure ? (
          <a className="plain" href={topFailureLink(queue)}>
            <FailureName of={topFailure} />
            {scope && <small>{scope}</small>}
          </a>
        ) : (
          <span className="quiet">
            {open === 0 ? "Empty" : open === null || archived ? "Not known" : "Open the queue for a look"}
          </span>
        )}
      </td>
    </tr>
  );
}
