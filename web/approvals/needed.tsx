import { skipToken, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import type { ApiApproval, ApiApprovalRules } from "../../src/server/schemas/approvals";
import { READ } from "../api/cache";
import { get } from "../api/request";
import { useSession } from "../api/session";
import { counted } from "../ui/figures";
import { Notice } from "../ui/states";

interface Needed {
  /** Whether the change is known to need an approval. */
  isNeeded: boolean;
  /** Says so, or that it may. */
  notice: ReactNode;
}

/** Whether a change of `count` messages will wait for a second person. Leave `count` out where it is not known. */
export function useApprovalNeeded(
  action: ApiApproval["action"],
  { vhost, queue }: { vhost: string; queue: string },
  count?: number,
): Needed {
  const { data } = useQuery({
    queryKey: [READ, "approval-rules", vhost, queue],
    queryFn: useSession().approvals ? () => get<ApiApprovalRules>("approval-rules", { vhost, queue }) : skipToken,
  });
  const above = data?.[action] ?? null;
  if (above === null || (count !== undefined && count <= above)) return { isNeeded: false, notice: null };
  const isNeeded = count !== undefined || above === 0;
  const title = isNeeded
    ? `This ${action} needs an approval.`
    : `A ${action} of more than ${counted(above, "message")} needs an approval.`;
  const notice = (
    <Notice tone="warn" title={title}>
      Nothing changes until another operator of this queue has approved it.
    </Notice>
  );
  return { isNeeded, notice };
}
