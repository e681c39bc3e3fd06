import { type ReactNode, useState } from "react";
import type { ApiApproval, ApiApprovalDetail } from "../../src/server/schemas/approvals";
import { send, useChange } from "../api/change";
import { useRead } from "../api/read";
import { useMayOperate, useSession } from "../api/session";
import { Undo } from "../replay/discard";
import { href, useRoute } from "../route";
import { counted } from "../ui/figures";
import { Page, Panel } from "../ui/page";
import { ReasonField } from "../ui/reason";
import { Loaded, Notice, Problem } from "../ui/states";
import { Ago, Clock } from "../ui/time";
import { ApprovalBadge, titleOf } from "./approvals";
import { FrozenPlan } from "./frozen-plan";

export function ApprovalPage(): ReactNode {
  const { id = "" } = useRoute().params;
  const query = useRead<ApiApprovalDetail>(`approvals/${encodeURIComponent(id)}`);
  const approval = query.data;
  const about = approval && (
    <>
      <ApprovalBadge approval={approval} /> Approval {id}, in vhost {approval.vhost}. Asked by {approval.requestedBy},{" "}
      <Ago at={approval.requestedAt} />
    </>
  );
  return (
    <Page
      title={approval ? titleOf(approval) : `Approval ${id}`}
      trail={<a href={href("/approvals")}>Approvals</a>}
      about={about}
    >
      <Loaded query={query}>
        {(approval) => (
          <>
            <Standing approval={approval} />
            {approval.reason && <Notice title={`${approval.requestedBy}'s reason:`}>{approval.reason}</Notice>}
            <FrozenPlan approval={approval} />
            {approval.state === "waiting" && <Decision approval={approval} />}
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Standing({ approval }: { approval: ApiApproval }): ReactNode {
  const { state, decidedBy, decisionReason, expiresAt, jobId, letterId, result } = approval;
  const mayOperate = useMayOperate(approval);
  if (state === "waiting") {
    return (
      <Notice tone="warn" title="This waits for a second person.">
        Nothing has been changed. It expires on <Clock at={expiresAt} />.
      </Notice>
    );
  }
  if (state !== "approved") {
    const titles = {
      rejected: `Rejected by ${decidedBy}.`,
      withdrawn: `Withdrawn by ${decidedBy}.`,
      expired: "The request has expired, and changed nothing.",
      voided: "The request is void, and changed nothing.",
    };
    return <Notice title={titles[state]}>{decisionReason}</Notice>;
  }
  let outcome: ReactNode = <span role="status">Discarding…</span>;
  if (jobId) outcome = <a href={href("/job", { id: jobId })}>Follow the replay</a>;
  if (letterId) outcome = <a href={href("/message", { id: letterId })}>See the message</a>;
  if (result) {
    outcome = (
      <div className="actions">
        Discarded {counted(result.count, "message")}.
        {result.actionId && mayOperate && <Undo actionId={result.actionId} />}
      </div>
    );
  }
  return (
    <Notice tone="good" title={`Approved by ${decidedBy}.`} action={outcome}>
      {decisionReason}
    </Notice>
  );
}

function Decision({ approval }: { approval: ApiApprovalDetail }): ReactNode {
  const { id, action, mayDecide, requestedBy } = approval;
  const [reason, setReason] = useState("");
  const decide = useChange((decision: "approve" | "reject" | "withdraw") =>
    send<ApiApproval>(`approvals/${id}/${decision}`, { reason }),
  );
  const isOwn = useSession().name === requestedBy;
  if (!mayDecide && !isOwn) {
    return (
      <p className="quiet">It takes an operator of this queue{action === "replay" && " and of its destinations"}.</p>
    );
  }
  return (
    <Panel title={isOwn ? "Your request" : "Your decision"}>
      <div className="padded stack">
        <ReasonField value={reason} onChange={setReason} />
        <Problem error={decide.error} />
        <div className="actions">
          {mayDecide && (
            <button
              type="button"
              className="primary"
              disabled={decide.isPending}
              onClick={() => decide.mutate("approve")}
            >
              Approve and {action}
            </button>
          )}
          <button
            type="button"
            disabled={decide.isPending}
            onClick={() => decide.mutate(isOwn ? "withdraw" : "reject")}
          >
            {isOwn ? "Withdraw" : "Reject"}
          </button>
        </div>
      </div>
    </Panel>
  );
}
