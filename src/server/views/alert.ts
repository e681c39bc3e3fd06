import type { Alert } from "../../alerts/alert.js";
import { maySnooze } from "../../alerts/snooze.js";
import { type Caller, redactorOn } from "../../auth/caller.js";
import type { Parts } from "../parts.js";
import type { ApiAlert } from "../schemas/alerts.js";
import { iso } from "./time.js";

/** Gives a function that shows an alert to this caller. An alert's own text was masked when it was raised. */
export async function alertView({ alerts, config }: Parts, caller: Caller): Promise<(alert: Alert) => ApiAlert> {
  const snoozes = await alerts.snoozes();
  return (alert) => {
    const snooze = snoozes.of(alert);
    const reason = snooze && (redactorOn(caller, alert)?.quote(snooze.reason) ?? snooze.reason);
    return {
      ...alert,
      startedAt: iso(alert.startedAt),
      endedAt: iso(alert.endedAt),
      unrouted: alert.unrouted === true,
      snooze: snooze && reason ? { until: iso(snooze.endsAt), actor: snooze.actor, reason } : null,
      canSnooze: config.alerts.channels.length > 0 && maySnooze(caller, alert),
    };
  };
}
