import { type ReactNode, useState } from "react";
import { formatDuration } from "../../src/duration";
import type { ApiDryRun, ApiRule, ApiRuleList } from "../../src/server/schemas/rules";
import { send, useChange } from "../api/change";
import { useRead } from "../api/read";
import { useMayOperate, useSession } from "../api/session";
import { Conditions } from "../replay/conditions";
import { href } from "../route";
import { counted, figure } from "../ui/figures";
import { Badge, Empty, Loaded, Problem, type Tone } from "../ui/states";
import { Ago } from "../ui/time";

const STATES: Record<ApiRule["state"], [Tone, string]> = {
  active: ["good", "active"],
  paused: ["warn", "paused"],
  "backing-off": ["bad", "backing off"],
};

export function Rules(): ReactNode {
  const query = useRead<ApiRuleList>("rules");
  return (
    <Loaded query={query}>
      {({ rules }) =>
        rules.length === 0 ? (
          <Empty title="There are no replay rules.">
            <p>
              A rule replays dead letters after a delay, without a person. Add one under <code>replayRules</code> in the
              service's config.
            </p>
          </Empty>
        ) : (
          <table className="rows rules">
            <thead>
              <tr>
                <th>Rule</th>
                <th>State</th>
                <th className="number">Waiting</th>
                <th className="number">Retried</th>
                <th className="number">Recovered</th>
                <th className="number">Given up</th>
                <th className="number">Actions</th>
              </tr>
            </thead>
            <tbody>
              {rules.map((rule) => (
                <Row key={rule.name} rule={rule} />
              ))}
            </tbody>
          </table>
        )
      }
    </Loaded>
  );
}

function Row({ rule }: { rule: ApiRule }): ReactNode {
  const { name, queues, delaysMs, rate, state, since, jobId, counts } = rule;
  const path = `rules/${encodeURIComponent(name)}`;
  const isOperator = useMayOperate(...queues.map((queue) => ({ vhost: rule.vhost, queue })));
  const vhost = useSession().vhosts.length > 1 ? ` in vhost ${rule.vhost}` : "";
  const isPaused = state === "paused";
  const change = useChange(() => send(`${path}/${isPaused ? "resume" : "pause"}`));
  const [showsDryRun, setShowsDryRun] = useState(false);
  const [tone, standing] = STATES[state];
  return (
    <tr>
      <td className="lead fill">
        <b>{name}</b>
        <small>
          Replays from {queues.join(", ")}
          {vhost} after {delaysMs.map(formatDuration).join(", then ")}
          {rate !== null && `, at most ${figure(rate)} a second`}.{" "}
          {jobId && <a href={href("/job", { id: jobId })}>See its replay</a>}
        </small>
        <Conditions of={{ where: rule.where }} />
        {state === "backing-off" && (
          <small>Most of its recent replays died again. It tries one message at a time, and resumes by itself.</small>
        )}
        <Problem error={change.error} />
        {showsDryRun && <DryRun path={`${path}/dry-run`} />}
      </td>
      <td>
        <Badge tone={tone}>{standing}</Badge>
        {since && (
          <small>
            <Ago at={since} />
          </small>
        )}
      </td>
      <td className="number" data-label="Waiting">
        {figure(counts.waiting)}
      </td>
      <td className="number" data-label="Retried">
        {figure(counts.retried)}
      </td>
      <td className="number" data-label="Recovered">
        {figure(counts.recovered)}
      </td>
      <td className="number" data-label="Given up">
        {figure(counts.givenUp)}
      </td>
      <td className="number">
        <button type="button" aria-expanded={showsDryRun} onClick={() => setShowsDryRun(!showsDryRun)}>
          Dry run
        </button>{" "}
        {isOperator && (
          <button type="button" disabled={change.isPending} onClick={() => change.mutate()}>
            {isPaused ? "Resume" : "Pause"}
          </button>
        )}
      </td>
    </tr>
  );
}

function DryRun({ path }: { path: string }): ReactNode {
  const query = useRead<ApiDryRun>(path, {}, () => false);
  return (
    <Loaded query={query}>
      {({ due, later, exhausted, scanned, complete, sample }) => (
        <div className="dry-run" role="status">
          {!complete && `The time ran out after ${counted(scanned, "open message")}, so there may be more. `}
          {counted(due, "message is", "messages are")} due now, {figure(later)} later, and{" "}
          {counted(exhausted, "has", "have")} no attempt left. This dry run sent nothing.
          <div className="actions">
            {sample.map(({ id }) => (
              <a key={id} href={href("/message", { id })}>
                Message {id}
              </a>
            ))}
          </div>
        </div>
      )}
    </Loaded>
  );
}
