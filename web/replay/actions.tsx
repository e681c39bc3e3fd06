import { type ReactNode, useState } from "react";
import type { ApiChanged } from "../../src/server/schemas/messages";
import { send, useChange } from "../api/change";
import { useMayOperate } from "../api/session";
import { counted } from "../ui/figures";
import { Problem } from "../ui/states";
import { useToast } from "../ui/toast";
import { DiscardDialog } from "./discard";
import { ReplayDialog } from "./replay-dialog";
import type { Target } from "./target";

interface ActionsProps {
  target: Target;
  state: string;
  /** Ends each button's text. */
  noun: string;
  /** Called after a discard or a restore. A replay leaves the page. */
  onDone?(): void;
}

/** What an operator can do to messages in this state. */
export function Actions({ target, state, noun, onDone }: ActionsProps): ReactNode {
  // A dialog keeps the target that it was opened for, whatever arrives behind it.
  const [asked, setAsked] = useState<{ Ask: typeof DiscardDialog; target: Target }>();
  const toast = useToast();
  const { vhost, queue, selection } = target;
  const restore = useChange(
    () => send<ApiChanged>("restores", { vhost, queue, selection }),
    ({ count }) => {
      onDone?.();
      toast(`Restored ${counted(count, "message")}.`);
    },
  );
  if (!useMayOperate(target)) return null;
  return (
    <>
      {state === "discarded" && (
        <button type="button" disabled={restore.isPending} onClick={() => restore.mutate()}>
          Restore {noun}
        </button>
      )}
      <Problem error={restore.error} />
      {state === "open" && target.from === "archive" && (
        <button type="button" onClick={() => setAsked({ Ask: DiscardDialog, target })}>
          Discard {noun}
        </button>
      )}
      {state === "open" && (
        <button type="button" className="primary" onClick={() => setAsked({ Ask: ReplayDialog, target })}>
          Replay {noun}
        </button>
      )}
      {asked && <asked.Ask target={asked.target} onClose={() => setAsked(undefined)} onDone={onDone} />}
    </>
  );
}
