import type { ReactNode } from "react";
import type { ApiJob, ApiJobMessagePage } from "../../src/server/schemas/jobs";
import { send, useChange } from "../api/change";
import { usePages } from "../api/read";
import { useMayOperate } from "../api/session";
import { href, useRoute } from "../route";
import { FailureName } from "../ui/failure-name";
import { counted, figure } from "../ui/figures";
import { MessageLink } from "../ui/message-link";
import { Page, Panel } from "../ui/page";
import { Empty, Loaded, More, Notice, Problem } from "../ui/states";
import { Ago, Clock } from "../ui/time";
import { Canaries } from "./canaries";
import { Conditions } from "./conditions";
import { diedAgainText, isFinished, JobBadge, probablySent, standingOf, useJob } from "./job-state";
import { Report } from "./report";

export function JobPage(): ReactNode {
  const { id = "" } = useRoute().params;
  const query = useJob(id);
  const job = query.data;
  const about = job && (
    <>
      <JobBadge job={job} /> From {job.queue}, by {job.actor}, <Ago at={job.startedAt ?? job.createdAt} />
      {job.selection.group && ` · group ${job.selection.group}`}
      {job.rate !== null && ` · at most ${job.rate} a second`} <Conditions of={job.selection} />
    </>
  );
  return (
    <Page title={`Replay ${id}`} trail={<a href={href("/activity")}>Activity</a>} about={about}>
      <Loaded query={query}>
        {(job) => (
          <>
            <Progress job={job} />
            <Canaries job={job} />
            {job.diedAgain > 0 && <DiedAgain job={job} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function headlineOf(job: ApiJob): string {
  const { state, report, canary, canaries, progress } = job;
  const [, standing] = standingOf(job);
  const replayed = counted(report?.replayed ?? 0, "message");
  if (state === "running") {
    if (progress.waitingFor !== null) return `Waiting for room in ${progress.waitingFor}`;
    if (job.from === "queue" && progress.done === progress.total && canaries.every(({ verdict }) => verdict))
      return "Looking for messages that died again";
    return canary && canaries.some(({ verdict }) => verdict === null) ? "Waiting for the canary" : "Replaying";
  }
  if (standing === "held back") return "A canary did not pass, so the rest of its group stays";
  if (state === "done") {
    const died = job.diedAgain > 0 ? `, and ${diedAgainText(job)} died again` : "";
    if (probablySent(job) === 0) return `Replayed ${replayed}${died}`;
    return `Interrupted: replayed ${replayed} and probably ${figure(probablySent(job))} more${died}`;
  }
  if (state === "planning" || state === "planned") return "Nothing has been sent yet";
  return `${state.charAt(0).toUpperCase()}${state.slice(1)} after ${replayed}`;
}

function Progress({ job }: { job: ApiJob }): ReactNode {
  const { id, state, progress, report, problem, vhost, queue } = job;
  const [tone, standing] = standingOf(job);
  const isOperator = useMayOperate(job);
  const change = useChange((verb: string) => send<ApiJob>(`jobs/${id}/${verb}`));
  const button = (verb: string, text: string, isPossible = true, className?: string): ReactNode => (
    <button
      type="button"
      className={className}
      disabled={!isPossible || change.isPending}
      onClick={() => change.mutate(verb)}
    >
      {text}
    </button>
  );
  const figures = {
    Selected: figure(progress.total),
    Replayed: figure(report?.replayed ?? 0),
    ...(probablySent(job) > 0 && { "Probably sent": figure(probablySent(job)) }),
    Failed: figure(report?.failed ?? 0),
    "Not sent": figure((report?.skipped ?? 0) - probablySent(job)),
    "Died again": diedAgainText(job),
  };
  return (
    <section className={`panel first ${tone}`} aria-label="Progress">
      <p className="headline" role="status">
        {headlineOf(job)}
      </p>
      <progress aria-label="Replayed" value={report?.replayed ?? 0} max={progress.total || 1} />
      <dl className="figures">
        {Object.entries(figures).map(([label, count]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd className={count === "0" ? "quiet" : undefined}>{count}</dd>
          </div>
        ))}
      </dl>
      {problem && state !== "cancelled" && <Notice tone={isFinished(job) ? "bad" : "warn"}>{problem}</Notice>}
      {report && <Report report={report} isPlan={false} />}
      <DeathCountLimits job={job} />
      {standing === "held back" && <p>Fix what the canary met, then replay again. Nothing was lost.</p>}
      <Problem error={change.error} />
      <div className="actions">
        {isOperator && (state === "running" || state === "paused") && (
          <>
            {/* Each keeps its own place, so that the second click of a double click cannot undo the first. */}
            {button("pause", "Pause", state === "running")}
            {button("resume", "Resume", state === "paused", state === "paused" ? "primary" : undefined)}
            {button("cancel", "Cancel the rest")}
          </>
        )}
        <a className={isFinished(job) ? "button primary" : "button bare"} href={href("/failures", { vhost, queue })}>
          Back to {queue}
        </a>
      </div>
    </section>
  );
}

/** Where no archiver sees second deaths, says what the count leaves out. */
function DeathCountLimits({ job }: { job: ApiJob }): ReactNode {
  const { vhost, queue, deathsFollowed, deathsCountedAt, report } = job;
  if (deathsFollowed || !isFinished(job) || !report?.replayed) return null;
  return (
    <Notice action={<a href={href("/failures", { vhost, queue, where: "replayCount > 0" })}>Look at the queue</a>}>
      {deathsCountedAt ? (
        <>
          {queue} is not archived. It was searched for second deaths once, at <Clock at={deathsCountedAt} />, and later
          ones are not counted.
        </>
      ) : (
        `${queue} is not archived, and it was not searched to its end for second deaths.`
      )}
    </Notice>
  );
}

function DiedAgain({ job }: { job: ApiJob }): ReactNode {
  const pages = usePages<ApiJobMessagePage>(`jobs/${job.id}/messages`, { diedAgain: true });
  return (
    <Panel title="Died again">
      <Loaded query={pages}>
        {(read) => {
          const messages = read.pages.flatMap((page) => page.messages);
          if (messages.length === 0 && !pages.hasNextPage) {
            return (
              <Empty title="They are back in the dead-letter queue.">
                <a href={href("/failures", { vhost: job.vhost, queue: job.queue, where: "replayCount > 0" })}>
                  Find them there
                </a>
              </Empty>
            );
          }
          return (
            <ul className="entries">
              {messages.map(({ id, messageId, diedAgainAs, diedAgainOf }) => (
                <li key={`${id} ${diedAgainAs}`}>
                  <MessageLink id={diedAgainAs ?? id} messageId={messageId} />
                  <div>{diedAgainOf && <FailureName of={diedAgainOf} />}</div>
                </li>
              ))}
            </ul>
          );
        }}
      </Loaded>
      <More pages={pages} />
    </Panel>
  );
}
