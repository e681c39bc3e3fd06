import { covers, type Subject } from "../auth/scope.js";
import type { Alert } from "./alert.js";
import { type ChannelConfig, SEVERITIES } from "./config.js";

/**
 * Whether a channel hears of this subject. An outage has no queue and concerns every team: that of a vhost goes to the
 * channels of that vhost, whatever their `queues`, and that of the archive goes to all.
 */
export function hearsOf(channel: ChannelConfig, { vhost, queue }: Subject): boolean {
  if (typeof queue === "string") return covers(channel, { vhost, queue });
  return channel.outages && (vhost === null || covers({ vhosts: channel.vhosts }, { vhost }));
}

export function hasScope({ vhosts, queues, outages }: ChannelConfig): boolean {
  return vhosts !== undefined || queues !== undefined || !outages;
}

/** The names of the channels with a scope that hear of a subject. Subjects with the same audience are one team's. */
export function audienceOf(channels: readonly ChannelConfig[], subject: Subject): string[] {
  return channels
    .filter((channel) => hasScope(channel) && hearsOf(channel, subject))
    .map(({ name }) => name)
    .sort();
}

/** Whether a channel is sent the start of an alert. */
export function takes(channel: ChannelConfig, alert: Alert): boolean {
  if (SEVERITIES.indexOf(alert.severity) < SEVERITIES.indexOf(channel.minSeverity)) return false;
  if (alert.kind !== "storm") return hearsOf(channel, alert);
  return !hasScope(channel) || (alert.audience ?? []).includes(channel.name);
}

/** Whether the channels' scopes leave an alert with nobody to tell. */
export function isUnrouted(channels: readonly ChannelConfig[], alert: Alert): boolean {
  return channels.some(hasScope) && !channels.some((channel) => takes(channel, alert));
}
