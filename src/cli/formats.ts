import { Option } from "commander";
import { type MessageFormats, NO_FORMATS } from "../message/formats.js";

/** As commander gives it. */
export interface FormatOptions {
  config?: string;
}

/** `--config`, for a command that reads messages. */
export function configOption(): Option {
  return new Option("--config <file>", "the service's config, of which only dialects and bodies are read");
}

/** The config's code is loaded only when there is a file, which keeps the CLI quick to start. */
export async function formatsOf({ config }: FormatOptions): Promise<MessageFormats> {
  if (config === undefined) return NO_FORMATS;
  return (await import("../server/config/formats.js")).readFormats(config, process.env);
}
