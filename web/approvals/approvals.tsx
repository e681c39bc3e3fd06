import type { ReactNode } from "react";
import type { ApiApproval, ApiApprovalPage } from "../../src/server/schemas/approvals";
import { usePages, useRead } from "../api/read";
import { href } from "../route";
import { counted, figure } from "../ui/figures";
import { Page, Panel } from "../ui/page";
import { Badge, Empty, Loaded, More, type Tone } from "../ui/states";
import { Ago } from "../ui/time";

const TONES: Record<ApiApproval["state"], Tone> = {
  waiting: "warn",
  approved: "good",
  rejected: "bad",
  withdrawn: "plain",
  expired: "plain",
  voided: "plain",
};
const VERBS: Record<ApiApproval["action"], string> = { replay: "Replay", edit: "Edit", discard: "Discard" };

export function ApprovalBadge({ approval: { state } }: { approval: ApiApproval }): ReactNode {
  return <Badge tone={TONES[state]}>{state}</Badge>;
}

export function titleOf({ action, count, queue }: ApiApproval): string {
  return `${VERBS[action]} ${counted(count, "message")} ${action === "edit" ? "in" : "from"} ${queue}`;
}

/** For the navigation. */
export function WaitingCount(): ReactNode {
  const waiting = useRead<ApiApprovalPage>("approvals", { state: "waiting", limit: 1 }).data?.waiting;
  if (!waiting) return null;
  return (
    <>
      {" "}
      <Badge tone="warn">{figure(waiting)}</Badge>
    </>
  );
}

export function Approvals(): ReactNode {
  return (
    <Page title="Approvals" about="Changes that need a second person.">
      <List title="Waiting" isWaiting empty="Nothing waits for an approval." />
      <List title="Earlier" isWaiting={false} empty="Nothing has been decided yet." />
    </Page>
  );
}

function List({ title, isWaiting, empty }: { title: string; isWaiting: boolean; empty: string }): ReactNode {
  const pages = usePages<ApiApprovalPage>("approvals", { state: isWaiting ? "waiting" : undefined });
  const all = pages.data?.pages.flatMap((page) => page.approvals) ?? [];
  const approvals = all.filter(({ state }) => (state === "waiting") === isWaiting);
  return (
    <Panel title={title}>
      <Loaded query={pages}>
        {() =>
          approvals.length === 0 && !pages.hasNextPage ? (
            <Empty title={empty} />
          ) : (
            <>
              <table className="rows">
                <thead>
                  <tr>
                    <th>Change</th>
                    <th>State</th>
                    <th className="number">{isWaiting ? "Expires" : "Ended"}</th>
                  </tr>
                </thead>
                <tbody>
                  {approvals.map((approval) => (
                    <tr key={approval.id}>
                      <td className="lead fill">
                        <a href={href("/approval", { id: approval.id })}>{titleOf(approval)}</a>
                        <small>
                          Asked by {approval.requestedBy}
                          {approval.reason && `: ${approval.reason}`}
                        </small>
                      </td>
                      <td>
                        <ApprovalBadge approval={approval} />
                      </td>
                      <td className="number" data-label={isWaiting ? "Expires" : "Ended"}>
                        <Ago at={approval.decidedAt ?? approval.expiresAt} />
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
              <More pages={pages} />
            </>
          )
        }
      </Loaded>
    </Panel>
  );
}
