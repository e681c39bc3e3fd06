import { Option } from "commander";
import type { ChannelConfig } from "../../alerts/config.js";
import { hearsOf } from "../../alerts/routing.js";
import { sendTestAlert, type TestAlertResult } from "../../alerts/send.js";
import { LazaretError } from "../../errors.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { print, printJson } from "../output.js";
import { serviceConfig } from "../service-config.js";

export const command: CliCommand<{
  config: string;
  channel?: string;
  queue?: string;
  vhost?: string;
  keepOpen?: boolean;
}> = {
  configure(command) {
    command
      .description(
        "Send a test alert, and then its end, to each channel in the service's config. It reaches the people on " +
          "call as a real one would. It needs neither the broker nor the archive. Exits with 1 if a channel fails.",
      )
      .addOption(new Option("--config <file>", "the service's YAML config").env("LAZARET_CONFIG").makeOptionMandatory())
      .option("--channel <name>", "send only to this channel")
      .option("--queue <name>", "send only to the channels that take this queue's alerts")
      .option("--vhost <name>", "the queue's vhost; alone, send only to the channels that hear of its outage")
      .option("--keep-open", "send no end, so that PagerDuty has time to notify; resolve the incident there");
  },

  examples: [
    "lazaret test-alert --config lazaret.yaml",
    "lazaret test-alert --config lazaret.yaml --channel pagerduty --keep-open",
    "lazaret test-alert --config lazaret.yaml --vhost shop --queue payments.dlq",
  ],

  async run(_, { config, channel, queue, vhost, keepOpen = false }, context) {
    const { alerts, publicUrl } = serviceConfig({ config }, context, process.env);
    const options = { publicUrl, keepOpen, signal: context.signal };
    const wanted = routed(chosen(alerts.channels, channel), vhost, queue);
    const channels = await Promise.all(wanted.map((each) => sendTestAlert(each, options)));
    if (context.json) printJson({ channels });
    else print(channels.map(describe).join("\n"));
    return channels.some(({ error }) => error !== null) ? EXIT.undone : EXIT.done;
  },
};

function chosen(channels: ChannelConfig[], wanted: string | undefined): ChannelConfig[] {
  const matching = channels.filter(({ name }) => wanted === undefined || name === wanted);
  if (matching.length > 0) return matching;
  throw new LazaretError(
    "INVALID_INPUT",
    channels.length === 0
      ? 'The config has no alert channel. Add one under "alerts.channels".'
      : `The config has no channel "${wanted}". Choose one of: ${channels.map(({ name }) => name).join(", ")}.`,
  );
}

function routed(channels: ChannelConfig[], vhost: string | undefined, queue: string | undefined): ChannelConfig[] {
  if (vhost === undefined && queue === undefined) return channels;
  if (vhost === undefined && channels.some(({ vhosts }) => vhosts !== undefined)) {
    throw new LazaretError("INVALID_INPUT", "Some channels take only certain vhosts. Name the queue's with --vhost.");
  }
  const matching = channels.filter((channel) => hearsOf(channel, { vhost: vhost ?? null, queue }));
  if (matching.length > 0) return matching;
  const subject = queue === undefined ? `an outage of vhost "${vhost}"` : `the alerts of "${queue}"`;
  throw new LazaretError(
    "INVALID_INPUT",
    `No channel takes ${subject}. Check the channels' "vhosts", "queues" and "outages".`,
  );
}

function describe({ name, firing, resolved, error }: TestAlertResult): string {
  if (error === null) return `Channel "${name}" took the test alert${resolved ? " and its end" : ""}.`;
  return firing ? `${error} It took the test alert but not its end.` : error;
}
