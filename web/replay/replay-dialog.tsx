import { type ReactNode, useEffect, useState } from "react";
import type { ApiJob, ApiJobRequest } from "../../src/server/schemas/jobs";
import { send, useChange } from "../api/change";
import { isRefused } from "../api/request";
import { useApprovalNeeded } from "../approvals/needed";
import { go, href } from "../route";
import { Dialog } from "../ui/dialog";
import { counted, figure, span } from "../ui/figures";
import { OptionalReason } from "../ui/reason";
import { Loaded, Loading, Notice, Problem } from "../ui/states";
import { Conditions } from "./conditions";
import { type Course, CourseFields } from "./course";
import { usePlan } from "./plan";
import { Report } from "./report";
import type { Target } from "./target";

/** After these, the service may have carried the request out all the same. */
const UNCERTAIN = ["NO_ANSWER", "UNREACHABLE", "UNEXPECTED"] as const;

export function ReplayDialog({ target, onClose }: { target: Target; onClose(): void }): ReactNode {
  const { what, version, groupBy, ...selected } = target;
  const [course, setCourse] = useState<Course | null>({});
  const [wantsCanary, setCanary] = useState(true);
  const [isSplit, setSplit] = useState(true);
  const [wait, setWait] = useState("");
  const [rate, setRate] = useState("");
  const [maxDeaths, setMaxDeaths] = useState("");
  const [reason, setReason] = useState("");
  const [mayHaveStarted, setMayHaveStarted] = useState(false);

  const request: ApiJobRequest | null = course && { ...selected, ...course, groupBy: isSplit ? groupBy : undefined };
  const { query, keep, again } = usePlan(request, mayHaveStarted);
  const job = query.data;
  const plan = job?.state === "planned" ? job.plan : null;
  const approval = useApprovalNeeded("replay", target, plan?.report.selected ?? 0);
  const hasTooManyGroups = plan?.canaries === null;
  const waitMs = Math.max(0, ...(plan?.canaries ?? []).map((canary) => canary.waitMs));

  const start = useChange(
    () => {
      keep();
      return send<ApiJob>(`jobs/${job?.id}/start`, {
        canary: wantsCanary,
        canaryWaitMs: wantsCanary && wait ? Math.round(Number(wait) * 1000) : undefined,
        rate: rate ? Number(rate) : undefined,
        maxDeaths: maxDeaths ? Number(maxDeaths) : undefined,
        version: version ?? job?.version,
        reason,
      }).catch((error: unknown) => {
        if (UNCERTAIN.some((code) => isRefused(error, code))) setMayHaveStarted(true);
        throw error;
      });
    },
    ({ id }) => go("/job", { id }),
  );
  const startedId = job?.startedAt ? job.id : undefined;
  useEffect(() => {
    if (startedId) go("/job", { id: startedId });
  }, [startedId]);
  const canStart = Boolean(plan?.sendable) && !(wantsCanary && hasTooManyGroups) && start.status !== "pending";

  return (
    <Dialog
      title={`Replay from ${target.queue}`}
      onClose={onClose}
      onSubmit={() => canStart && start.mutate()}
      actions={
        <button type="submit" className="primary" disabled={!canStart}>
          {plan ? `${approval.isNeeded ? "Ask to replay" : "Replay"} ${counted(plan.sendable, "message")}` : "Replay"}
        </button>
      }
    >
      <p className="quiet">
        The plan for {what}. {!mayHaveStarted && "Nothing is sent until you start it."}{" "}
        <Conditions of={target.selection} />
      </p>
      {mayHaveStarted && (
        <Notice
          tone="warn"
          title="The replay may have started."
          action={<a href={href("/job", { id: job?.id })}>Open its page</a>}
        >
          The service did not confirm it. Its page opens as soon as it is known to run. Pressing Replay again sends
          nothing twice, and Cancel only closes this dialog.
        </Notice>
      )}
      {approval.notice}
      {request && <Loaded query={query}>{(planned) => <Plan job={planned} again={again} />}</Loaded>}
      <label className="check">
        <input type="checkbox" checked={wantsCanary} onChange={(event) => setCanary(event.target.checked)} />
        <span>
          <b>Send a canary first</b>
          <small>
            One message of each failure group goes ahead, and the rest follow only if it does not die again.
            {waitMs > 0 && ` The verdict can take ${span(wait ? Number(wait) * 1000 : waitMs)}.`}
          </small>
        </span>
      </label>
      {groupBy && (
        <label className="check">
          <input
            type="checkbox"
            checked={isSplit}
            disabled={mayHaveStarted}
            onChange={(event) => setSplit(event.target.checked)}
          />
          <span>
            One canary for each value of <code>{groupBy}</code>
            {wantsCanary && plan?.canaries && (
              <small>{counted(plan.canaries.length, "canary", "canaries")} in all.</small>
            )}
          </span>
        </label>
      )}
      {wantsCanary && hasTooManyGroups && (
        <Notice tone="warn">There are too many groups for canaries. Replay one group, or go without.</Notice>
      )}
      <div className="pair">
        <label className="field">
          Canary wait, in seconds
          <input
            {...{ type: "number", min: 0, max: 7 * 86_400, step: "any", value: wait, disabled: !wantsCanary }}
            placeholder={waitMs > 0 ? String(Math.round(waitMs / 1000)) : ""}
            onChange={(event) => setWait(event.target.value)}
          />
        </label>
        <label className="field">
          Messages a second
          <input
            {...{ type: "number", min: 0.01, step: "any", value: rate, placeholder: "No limit" }}
            onChange={(event) => setRate(event.target.value)}
          />
        </label>
      </div>
      <label className="field">
        Stop after this many die again
        <input
          type="number"
          min={1}
          value={maxDeaths}
          placeholder={rate ? "10, and at least a fifth of those sent" : "No limit"}
          onChange={(event) => setMaxDeaths(event.target.value)}
        />
      </label>
      {!mayHaveStarted && <CourseFields vhost={target.vhost} onChange={setCourse} />}
      <OptionalReason value={reason} onChange={setReason} />
      <Problem error={start.error} />
    </Dialog>
  );
}

function Plan({ job: { state, plan, progress, problem }, again }: { job: ApiJob; again(): void }): ReactNode {
  if (state === "planning") return <Loading>Planning: {figure(progress.done)} read</Loading>;
  if (state !== "planned" || !plan)
    return <Problem error={new Error(problem ?? `This replay is ${state}.`)} retry={again} />;
  const { sendable, report } = plan;
  return (
    <>
      <p className="headline" role="status">
        {report.selected === 0
          ? "Nothing is left to replay"
          : `${sendable < report.selected ? `${figure(sendable)} of ` : ""}${counted(report.selected, "message")} will go`}
      </p>
      <Report report={report} isPlan />
    </>
  );
}
