import { createHmac } from "node:crypto";
import type { AlertChannel } from "./channel.js";

/** Signed as the Standard Webhooks specification says, so that its libraries can verify it. */
export const webhook: AlertChannel<{ secret: string }> = {
  spacingMs: 0,
  render({ id, event, time, alert, link }, { secret }, now) {
    const { rule, severity, kind, vhost, queue, group, summary, advice, failure } = alert;
    const body = JSON.stringify({
      type: `alert.${event}`,
      timestamp: time,
      data: {
        id: alert.id,
        rule,
        severity,
        storm: kind === "storm",
        vhost,
        queue,
        group,
        summary,
        advice,
        failure,
        link,
        startedAt: new Date(alert.startedAt).toISOString(),
        endedAt: event === "resolved" ? time : null,
      },
    });
    const timestamp = String(Math.floor(now / 1000));
    const key = Buffer.from(secret.replace(/^whsec_/, ""), "base64");
    const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
    return {
      body,
      headers: { "webhook-id": id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` },
    };
  },
};
