import { Option } from "commander";
import type { ChannelConfig } from "../../alerts/config.js";
import { sendTestAlert, type TestAlertResult } from "../../alerts/send.js";
import { LazaretError } from "../../errors.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { print, printJson } from "../output.js";
import { serviceConfig } from "../service-config.js";

export const command: CliCommand<{ config: string; channel?: string; keepOpen?: boolean }> = {
  configure(command) {
    command
      .description(
        "Send a test alert, and then its end, to each channel in the service's config. It reaches the people on " +
          "call as a real one would. It needs neither the broker nor the archive. Exits with 1 if a channel fails.",
      )
      .addOption(new Option("--config <file>", "the service's YAML config").env("LAZARET_CONFIG").makeOptionMandatory())
      .option("--channel <name>", "send only to this channel")
      .option("--keep-open", "send no end, so that PagerDuty has time to notify; resolve the incident there");
  },

  examples: [
    "lazaret test-alert --config lazaret.yaml",
    "lazaret test-alert --config lazaret.yaml --channel pagerduty --keep-open",
  ],

  async run(_, { config, channel, keepOpen = false }, context) {
    const { alerts, publicUrl } = serviceConfig({ config }, context, process.env);
    const options = { publicUrl, keepOpen, signal: context.signal };
    const channels = await Promise.all(chosen(alerts.channels, channel).map((each) => sendTestAlert(each, options)));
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

function describe({ name, firing, resolved, error }: TestAlertResult): string {
  if (error === null) return `Channel "${name}" took the test alert${resolved ? " and its end" : ""}.`;
  return firing ? `${error} It took the test alert but not its end.` : error;
}
