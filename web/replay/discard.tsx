import { type ReactNode, useState } from "react";
import type { ApiChanged } from "../../src/server/schemas/messages";
import { send, useChange } from "../api/change";
import { useApprovalNeeded } from "../approvals/needed";
import { hasConditions, useCount } from "../failures/count";
import { Dialog } from "../ui/dialog";
import { counted } from "../ui/figures";
import { OptionalReason } from "../ui/reason";
import { Loading, Problem, Warnings } from "../ui/states";
import { useToast } from "../ui/toast";
import { Conditions } from "./conditions";
import type { Target } from "./target";

interface DiscardProps {
  target: Target;
  onClose(): void;
  onDone?(): void;
}

export function DiscardDialog(props: DiscardProps): ReactNode {
  return hasConditions(props.target.selection) ? <CountedDiscard {...props} /> : <Discard {...props} />;
}

/** Nobody can tell how much a filter selects, so this cannot be confirmed until it has been counted. */
function CountedDiscard({ target, ...props }: DiscardProps): ReactNode {
  const { vhost, queue } = target;
  const { group, search, where, since } = target.selection;
  const { count, isWhole, error } = useCount({ vhost, queue, state: "open", group, search, where, since });
  const { selected = 0, warnings = [] } = count ?? {};
  const what = `${counted(selected, "message")}${group ? ` of group ${group}` : ""} that ${selected === 1 ? "matches" : "match"}`;
  return (
    <Discard
      {...props}
      target={isWhole ? { ...target, what } : target}
      isReady={isWhole && selected > 0}
      count={selected}
    >
      {isWhole ? <Warnings texts={warnings} /> : !error && <Loading>Counting them</Loading>}
      <Problem error={error} />
    </Discard>
  );
}

function Discard({
  target,
  onClose,
  onDone,
  isReady = true,
  count = target.selection.ids?.length,
  children,
}: DiscardProps & { isReady?: boolean; count?: number; children?: ReactNode }): ReactNode {
  const { vhost, queue, selection, what } = target;
  const toast = useToast();
  const approval = useApprovalNeeded("discard", target, count);
  const [reason, setReason] = useState("");
  const discard = useChange(
    () => send<ApiChanged>("discards", { vhost, queue, selection, reason }),
    ({ actionId, count }) => {
      onClose();
      onDone?.();
      toast(
        <>
          Discarded {counted(count, "message")}.{actionId && <Undo key={actionId} actionId={actionId} />}
        </>,
      );
    },
  );
  return (
    <Dialog
      title={`Discard from ${queue}`}
      onClose={onClose}
      onSubmit={() => isReady && discard.mutate()}
      actions={
        <button type="submit" className="danger" disabled={discard.isPending || !isReady}>
          {approval.isNeeded ? "Ask to discard" : discard.isPending ? "Discarding…" : "Discard"}
        </button>
      }
    >
      <p>
        This discards <b>{what}</b>
        {!selection.ids && ", with any that have arrived since"}. <Conditions of={selection} />
      </p>
      {children}
      {approval.notice}
      <p className="quiet">They stay in the archive, and you can undo this until retention removes them.</p>
      <OptionalReason value={reason} onChange={setReason} />
      <Problem error={discard.error} />
    </Dialog>
  );
}

export function Undo({ actionId }: { actionId: string }): ReactNode {
  const toast = useToast();
  const undo = useChange(
    () => send<ApiChanged>(`discards/${actionId}/undo`),
    ({ count }) => toast(count > 0 ? `Restored ${counted(count, "message")}.` : "None of them is still discarded."),
  );
  return (
    <>
      <button type="button" disabled={undo.isPending} onClick={() => undo.mutate()}>
        Undo
      </button>
      <Problem error={undo.error} />
    </>
  );
}
