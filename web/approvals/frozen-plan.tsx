import type { ReactNode } from "react";
import type { ApiApprovalDetail, ApiApprovalMessagePage } from "../../src/server/schemas/approvals";
import type { ApiContent } from "../../src/server/schemas/messages";
import { usePages } from "../api/read";
import { Facts } from "../message/account";
import { Diff, HeaderDiff } from "../message/diff";
import { Conditions } from "../replay/conditions";
import { useJob } from "../replay/job-state";
import { Report } from "../replay/report";
import { FailureName } from "../ui/failure-name";
import { figure, span } from "../ui/figures";
import { MessageLink } from "../ui/message-link";
import { Panel } from "../ui/page";
import { Loaded, More, Notice } from "../ui/states";

/** What an approval would change. Its list of messages, an edit's bytes and a replay's plan last only while it waits. */
export function FrozenPlan({ approval }: { approval: ApiApprovalDetail }): ReactNode {
  const { id, state, action, jobId, edit } = approval;
  const isWaiting = state === "waiting";
  return (
    <>
      {action === "discard" && <Discard approval={approval} />}
      {isWaiting && jobId && <Replay approval={approval} jobId={jobId} />}
      {edit && <Edit {...edit} />}
      {isWaiting && <Messages id={id} />}
    </>
  );
}

function Replay({ approval: { pace }, jobId }: { approval: ApiApprovalDetail; jobId: string }): ReactNode {
  const { canary, canaryWaitMs = null, rate = null, maxDeaths = null } = pace ?? {};
  const withoutMaxDeaths = rate === null ? "No limit" : "10, and at least a fifth of those sent";
  const facts = [
    { label: "Canaries", text: canary ? `Yes${canaryWaitMs === null ? "" : `, for ${span(canaryWaitMs)}`}` : "No" },
    { label: "Messages a second", text: rate === null ? "No limit" : String(rate) },
    { label: "Deaths that stop it", text: maxDeaths === null ? withoutMaxDeaths : figure(maxDeaths) },
  ];
  return (
    <Panel title="The plan">
      <Loaded query={useJob(jobId)}>
        {({ plan, selection, groupBy, allowKeyChange, editBody }) => (
          <>
            <div className="padded stack">
              <Selected filter={selection} />
              {plan && <Report report={plan.report} isPlan />}
            </div>
            <Facts
              facts={[
                ...facts,
                ...(canary && groupBy ? [{ label: "One canary for each", text: groupBy }] : []),
                ...(allowKeyChange ? [{ label: "Routing keys", text: "May be changed" }] : []),
                ...(editBody ? [{ label: "Bodies", text: "A framework's envelope or counters may be changed" }] : []),
              ]}
            />
          </>
        )}
      </Loaded>
    </Panel>
  );
}

function Discard({ approval: { filter, groups, count } }: { approval: ApiApprovalDetail }): ReactNode {
  const others = groups.reduce((rest, group) => rest - group.count, count);
  return (
    <Panel title="The plan">
      <div className="padded stack">
        <Selected filter={filter} />
        <ul className="destinations" aria-label="Failure groups">
          {groups.map((group, index) => (
            <li key={index}>
              <b>{figure(group.count)}</b> <FailureName of={group} />
            </li>
          ))}
          {others > 0 && (
            <li>
              <b>{figure(others)}</b> in other groups
            </li>
          )}
        </ul>
      </div>
    </Panel>
  );
}

function Selected({ filter }: { filter: Parameters<typeof Conditions>[0]["of"] }): ReactNode {
  return (
    <p className="quiet">
      The selection is frozen, so it takes no message that has arrived since. <Conditions of={filter} />
    </p>
  );
}

function Edit({ before, after }: { before: ApiContent; after: ApiContent }): ReactNode {
  const isWhole = [before, after].every(({ body }) => !body.cut && !body.problem && body.kind !== "withheld");
  return (
    <Panel title="The edit">
      {!isWhole && <Notice tone="warn">The body cannot be shown whole, so it may differ in more than this.</Notice>}
      <Diff before={before.body.text} after={after.body.text} />
      <HeaderDiff before={before.headers} after={after.headers} />
    </Panel>
  );
}

function Messages({ id }: { id: string }): ReactNode {
  const pages = usePages<ApiApprovalMessagePage>(`approvals/${id}/messages`, {}, () => false);
  return (
    <Panel title="Messages">
      <Loaded query={pages}>
        {(read) => (
          <>
            <div className="padded actions">
              {read.pages
                .flatMap((page) => page.messages)
                .map(({ id, messageId }, index) => (
                  <MessageLink key={index} id={id} messageId={messageId} />
                ))}
            </div>
            <More pages={pages} />
          </>
        )}
      </Loaded>
    </Panel>
  );
}
