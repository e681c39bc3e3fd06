import type { ReactNode } from "react";
import type { ApiAlert, ApiAlertPage } from "../../src/server/schemas/alerts";
import type { ApiJobPage } from "../../src/server/schemas/jobs";
import type { ApiQueue, ApiQueueList } from "../../src/server/schemas/queues";
import { AlertList } from "../activity/alerts";
import { useQueues, useRead } from "../api/read";
import { isFinished } from "../replay/job-state";
import { go, href, useRoute } from "../route";
import { Choice } from "../ui/choice";
import { FailureName } from "../ui/failure-name";
import { counted, figure, span } from "../ui/figures";
import { Page, Panel } from "../ui/page";
import { Empty, Loaded, Notice, Warnings } from "../ui/states";
import { byUrgency, growthOf } from "./attention";
import { sinceFirstCount } from "./history";
import { isOldestExact, topFailureLink, topFailureScope } from "./queue-figures";
import { QueueTable } from "./queue-table";
import { Trend } from "./trend";

const RANGES = [
  ["1h", "1 hour"],
  ["24h", "24 hours"],
  ["30d", "30 days"],
] as const;

export function Overview(): ReactNode {
  const { params } = useRoute();
  const [range] = RANGES.find(([value]) => value === params.range) ?? RANGES[0];
  const queues = useQueues(range);
  const alerts = useRead<ApiAlertPage>("alerts", { state: "firing" });
  const firing = alerts.data?.alerts ?? [];
  return (
    <Page
      title="Overview"
      actions={<Choice label="Trend" options={RANGES} value={range} onChange={(range) => go("/", { range })} />}
    >
      <Loaded query={queues}>
        {(list) => (
          <Queues list={list} firing={firing}>
            <Panel title="Firing alerts" aside={<a href={href("/activity", { tab: "alerts" })}>History</a>}>
              <Loaded query={alerts}>
                {() =>
                  firing.length > 0 ? <AlertList alerts={firing} folded={4} /> : <Empty title="No alert is firing." />
                }
              </Loaded>
            </Panel>
          </Queues>
        )}
      </Loaded>
    </Page>
  );
}

interface QueuesProps {
  list: ApiQueueList;
  firing: ApiAlert[];
  /** Goes beside the table. */
  children: ReactNode;
}

function Queues({ list, firing, children }: QueuesProps): ReactNode {
  const queues = byUrgency(sinceFirstCount(list.queues), firing);
  const first = queues.find(({ open }) => open);
  const total = queues.reduce((sum, { open }) => sum + (open ?? 0), 0);
  const isKnown =
    list.archive.ok && list.vhosts.every(({ broker }) => broker?.ok) && queues.every(({ open }) => open !== null);
  return (
    <>
      <Running />
      {queues.length > 0 && (
        <div className="split">
          {first ? <First queue={first} /> : <Calm isKnown={isKnown} queues={queues.length} alerts={firing.length} />}
          <Panel title={`${isKnown ? "" : "At least "}${figure(total)} open in all`}>
            <Trend queues={queues} />
          </Panel>
        </div>
      )}
      <div className="columns overview">
        <Panel title="Dead-letter queues">
          {queues.length > 0 ? (
            <QueueTable queues={queues} />
          ) : (
            <Empty
              title={isKnown ? "No dead-letter queue was found." : "No queue can be seen until the broker answers."}
            >
              {isKnown && (
                <p>
                  <a href={href("/topology")}>Topology</a> shows which queues drop their failures, and{" "}
                  <code>lazaret protect QUEUE</code> gives one a DLQ. Or name yours under <code>watch</code> in the
                  config.
                </p>
              )}
            </Empty>
          )}
        </Panel>
        {children}
      </div>
      <Warnings texts={list.vhosts.flatMap(({ notes }) => notes)} />
    </>
  );
}

function First({ queue }: { queue: ApiQueue }): ReactNode {
  const { name, open, topFailure, oldestAgeMs } = queue;
  const scope = topFailureScope(queue);
  return (
    <section className="panel first warn">
      <h2>Needs attention first</h2>
      <p className="headline">
        {counted(open ?? 0, "dead letter")} in {name}
      </p>
      {topFailure && (
        <p className="clamp">
          {figure(topFailure.count)} × <FailureName of={topFailure} />
        </p>
      )}
      <p className="quiet">
        {topFailure && scope && `Counted ${scope}. `}
        {oldestAgeMs !== null &&
          `The oldest has waited ${isOldestExact(queue) ? "" : "at least "}${span(oldestAgeMs)}. `}
        {growthOf(queue) > 0 && "The count is rising."}
      </p>
      <a className="button primary" href={topFailureLink(queue)}>
        {topFailure ? "Open this failure" : "Open this queue"}
      </a>
    </section>
  );
}

function Calm({ isKnown, queues, alerts }: { isKnown: boolean; queues: number; alerts: number }): ReactNode {
  const isClear = isKnown && alerts === 0;
  return (
    <section className={isClear ? "panel first good" : "panel first"}>
      <h2>{isClear ? "All clear" : isKnown ? `${counted(alerts, "alert")} still firing` : "Not known"}</h2>
      <p className="headline">{isKnown ? "No open dead letters" : "Some queues cannot be counted"}</p>
      {isKnown && !isClear && (
        <p>An alert keeps its last count, and ends once its cause has been gone for a while: a minute by default.</p>
      )}
      <p className="quiet">
        Lazaret follows {counted(queues, "dead-letter queue")}. <a href={href("/topology")}>Topology</a> shows whether
        any failure could miss them.
      </p>
    </section>
  );
}

function Running(): ReactNode {
  const jobs = useRead<ApiJobPage>("jobs", { limit: 10 }).data?.jobs ?? [];
  return jobs
    .filter((job) => !isFinished(job))
    .map(({ id, state, queue, actor, progress }) => (
      <Notice key={id} tone="busy" action={<a href={href("/job", { id })}>Follow replay {id}</a>}>
        {actor}'s replay of {queue} is {state}, at {figure(progress.done)} of {figure(progress.total)}.
      </Notice>
    ));
}
