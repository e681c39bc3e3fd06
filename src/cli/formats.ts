import { Option } from "commander";
import { NO_FORMATS } from "../message/formats.js";
import type { SharedConfig } from "../server/config/formats.js";

/** As commander gives it. */
export interface FormatOptions {
  config?: string;
}

/** `--config`, for a command that reads messages. */
export function configOption(): Option {
  return new Option(
    "--config <file>",
    "the service's config, of which only dialects, bodies and requireReason are read",
  );
}

/** The config's code is loaded only when there is a file, which keeps the CLI quick to start. */
export async function sharedConfigOf({ config }: FormatOptions): Promise<SharedConfig> {
  if (config === undefined) return { formats: NO_FORMATS, requireReason: [] };
  return (await import("../server/config/formats.js")).readSharedConfig(config, process.env);
}

export async function formatsOf(options: FormatOptions): Promise<SharedConfig["formats"]> {
  return (await sharedConfigOf(options)).formats;
}
