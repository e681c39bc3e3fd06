import { type AlertChannel, describeFailure, oneLine } from "./channel.js";

const MAX_SUMMARY = 1024;
const MAX_FIELD = 255;

/** The Events API v2. The alert's id is the `dedup_key`, so a repeated attempt opens no second incident. */
export const pagerduty: AlertChannel<{ routingKey: string }> = {
  spacingMs: 0,
  render({ event, time, alert, link }, { routingKey }) {
    const identity = { routing_key: routingKey, dedup_key: `lazaret-${alert.id}` };
    if (event === "resolved") return { body: JSON.stringify({ ...identity, event_action: "resolve" }) };
    const { rule, severity, vhost, queue, summary, advice, failure } = alert;
    const payload = {
      summary: oneLine(failure ? `${summary}. Top failure: ${describeFailure(failure)}` : summary, MAX_SUMMARY),
      source: link ? new URL(link).host : "lazaret",
      severity,
      timestamp: time,
      class: rule,
      ...(vhost !== null && { group: oneLine(vhost, MAX_FIELD) }),
      ...(queue !== null && { component: oneLine(queue, MAX_FIELD) }),
      custom_details: { advice: oneLine(advice, MAX_SUMMARY), top_failure: failure },
    };
    const links = link ? { client_url: link, links: [{ href: link, text: "Open in Lazaret" }] } : {};
    return { body: JSON.stringify({ ...identity, event_action: "trigger", payload, client: "Lazaret", ...links }) };
  },
};
