import type { ChannelConfig, HttpChannelConfig } from "../config.js";
import type { AlertChannel } from "./channel.js";
import { pagerduty } from "./pagerduty.js";
import { slack } from "./slack.js";
import { teams } from "./teams.js";
import { webhook } from "./webhook.js";

/** A new channel over HTTP is one file here, one line in this list, and its settings in the config. */
const CHANNELS: { [Settings in HttpChannelConfig as Settings["type"]]: AlertChannel<Settings> } = {
  slack,
  teams,
  pagerduty,
  webhook,
};

export function channelOf({ type }: HttpChannelConfig): AlertChannel<HttpChannelConfig> {
  return CHANNELS[type];
}

/** The least time between two notices to a channel. */
export function spacingOf(channel: ChannelConfig): number {
  return channel.type === "email" ? 0 : channelOf(channel).spacingMs;
}
