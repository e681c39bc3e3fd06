import { type ReactNode, useEffect, useState } from "react";
import { MAX_REASON_CHARS } from "../../src/auth/reason";
import { useWaitingForReason } from "../api/reason";
import { useSession } from "../api/session";
import { Dialog } from "./dialog";

interface ReasonProps {
  value: string;
  onChange(reason: string): void;
  required?: boolean;
}

export function ReasonField({ value, onChange, required }: ReasonProps): ReactNode {
  return (
    <label className="field">
      Reason, for the action log
      <input
        value={value}
        required={required}
        maxLength={MAX_REASON_CHARS}
        onChange={(event) => onChange(event.target.value)}
      />
      <small>Everybody who can see this queue can read it, so quote no private data.</small>
    </label>
  );
}

/** For a dialog that makes a change. Where a reason is required and this is left empty, `send` asks for one. */
export function OptionalReason(props: ReasonProps): ReactNode {
  if (!useSession().teams) return null;
  return (
    <details>
      <summary>Add a reason</summary>
      <ReasonField {...props} />
    </details>
  );
}

/** Shows while a change waits for a reason. */
export function ReasonPrompt(): ReactNode {
  const answer = useWaitingForReason();
  return answer && <Ask answer={answer} />;
}

function Ask({ answer }: { answer(reason: string | null): void }): ReactNode {
  const [reason, setReason] = useState("");
  // The change belongs to the page that it was asked for on.
  useEffect(() => {
    const giveUp = (): void => answer(null);
    addEventListener("hashchange", giveUp);
    return () => removeEventListener("hashchange", giveUp);
  }, [answer]);
  return (
    <Dialog
      title="This change needs a reason"
      onClose={() => answer(null)}
      onSubmit={() => answer(reason)}
      actions={
        <button type="submit" className="primary" disabled={reason.trim() === ""}>
          Go ahead
        </button>
      }
    >
      <ReasonField value={reason} onChange={setReason} required />
    </Dialog>
  );
}
