import type { ChannelConfig } from "../config.js";
import type { AlertChannel } from "./channel.js";
import { pagerduty } from "./pagerduty.js";
import { slack } from "./slack.js";
import { webhook } from "./webhook.js";

/** A new channel is one file here, one line in this list, and its settings in the config. */
const CHANNELS: { [Settings in ChannelConfig as Settings["type"]]: AlertChannel<Settings> } = {
  slack,
  pagerduty,
  webhook,
};

export function channelOf({ type }: ChannelConfig): AlertChannel<ChannelConfig> {
  return CHANNELS[type];
}
