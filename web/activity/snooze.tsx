import { type ReactNode, useState } from "react";
import { MAX_REASON_CHARS } from "../../src/auth/reason";
import type { ApiAlert } from "../../src/server/schemas/alerts";
import { send, useChange } from "../api/change";
import { Dialog } from "../ui/dialog";
import { Problem } from "../ui/states";
import { useToast } from "../ui/toast";

const DURATIONS = [
  ["30m", "30 minutes"],
  ["1h", "1 hour"],
  ["4h", "4 hours"],
  ["1d", "1 day"],
  ["3d", "3 days"],
  ["7d", "7 days"],
] as const;

/** The button that snoozes an alert or ends its snooze, for those who may. */
export function SnoozeButton({ alert }: { alert: ApiAlert }): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const toast = useToast();
  const end = useChange(
    () => send(`alerts/${alert.id}/snooze`, {}, "DELETE"),
    () => toast("The snooze has ended. An alert that still fires is sent again."),
  );
  if (!alert.canSnooze || (alert.endedAt && !alert.snooze)) return null;
  return (
    <div className="actions snooze">
      <button type="button" disabled={end.isPending} onClick={() => (alert.snooze ? end.mutate() : setOpen(true))}>
        {alert.snooze ? "End snooze" : "Snooze"}
      </button>
      <Problem error={end.error} />
      {isOpen && <SnoozeDialog alert={alert} onClose={() => setOpen(false)} />}
    </div>
  );
}

function SnoozeDialog({ alert, onClose }: { alert: ApiAlert; onClose(): void }): ReactNode {
  const [duration, setDuration] = useState("1h");
  const [reason, setReason] = useState("");
  const snooze = useChange(() => send(`alerts/${alert.id}/snooze`, { duration, reason }), onClose);
  const actions = (
    <button type="submit" className="primary" disabled={snooze.isPending || reason.trim() === ""}>
      Snooze
    </button>
  );
  return (
    <Dialog title="Snooze this alert" actions={actions} onSubmit={() => snooze.mutate()} onClose={onClose}>
      <p>{alert.summary}.</p>
      <p className="quiet">
        It is not sent during the snooze, even if it ends and starts again. If it still fires afterwards, it is sent
        again.
      </p>
      <label className="field">
        For
        <select value={duration} onChange={(event) => setDuration(event.target.value)}>
          {DURATIONS.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      </label>
      <label className="field">
        Reason
        <input
          required
          maxLength={MAX_REASON_CHARS}
          value={reason}
          onChange={(event) => setReason(event.target.value)}
        />
      </label>
      <Problem error={snooze.error} />
    </Dialog>
  );
}
