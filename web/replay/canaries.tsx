import type { ReactNode } from "react";
import type { ApiJob } from "../../src/server/schemas/jobs";
import { withControlNames } from "../ui/control-names";
import { FailureName } from "../ui/failure-name";
import { span } from "../ui/figures";
import { Panel } from "../ui/page";
import { Badge, type Tone } from "../ui/states";
import { useTicking } from "../ui/time";
import { isFinished } from "./job-state";

type Canary = ApiJob["canaries"][number];

const VERDICTS: Record<NonNullable<Canary["verdict"]>, [Tone, string]> = {
  succeeded: ["good", "succeeded"],
  "no-death-seen": ["good", "no death seen"],
  "not-consumed": ["bad", "not consumed"],
  "died-again": ["bad", "died again"],
};

export function Canaries({ job }: { job: ApiJob }): ReactNode {
  if (!job.canary || job.canaries.length === 0) return null;
  return (
    <Panel title={job.canaries.length === 1 ? "Canary" : "Canaries"}>
      <ul className="entries">
        {job.canaries.map((canary, index) => (
          <li key={index}>
            <div className="mark">
              <Verdict canary={canary} hasEnded={isFinished(job)} />
            </div>
            <div>
              <FailureName of={canary.group} />
              {canary.value !== undefined && (
                <small className="mono">
                  {job.groupBy}: {canary.value ?? "(no value)"}
                </small>
              )}
              <small>
                {canary.messageId ?? "One message"}
                {canary.queue && ` to ${canary.queue}`}. {withControlNames(canary.detail ?? "")}
              </small>
            </div>
          </li>
        ))}
      </ul>
    </Panel>
  );
}

function Verdict({ canary: { verdict, deadline }, hasEnded }: { canary: Canary; hasEnded: boolean }): ReactNode {
  const countdown = useTicking((now) => (deadline ? `${span(Date.parse(deadline) - now)} left` : "waiting"));
  const [tone, text] = verdict
    ? VERDICTS[verdict]
    : hasEnded
      ? ["plain" as const, "no verdict"]
      : ["busy" as const, countdown];
  return <Badge tone={tone}>{text}</Badge>;
}
