import { dirname } from "node:path";
import { customDialect } from "../../message/dialects/custom.js";
import type { MessageFormats } from "../../message/formats.js";
import { loadBodyFormats } from "./bodies.js";
import type { Config } from "./config.js";
import { type Environment, parseConfig, readConfigText } from "./file.js";

/** The keys of the config that say how to read messages. */
const FORMAT_KEYS = ["dialects", "bodies"] as const;

type FormatSettings = Pick<Config, Extract<keyof Config, (typeof FORMAT_KEYS)[number]>>;

/** The formats that a config describes. Files that it names are looked for from `folder`, the config file's. */
export async function loadFormats(config: FormatSettings, folder: string): Promise<MessageFormats> {
  return {
    dialects: config.dialects.map(customDialect),
    bodies: loadBodyFormats(config.bodies, folder),
  };
}

/** What a command or a program takes from the service's config. */
export interface SharedConfig extends Pick<Config, "requireReason"> {
  formats: MessageFormats;
}

/** The file's other keys are neither checked nor used, and their variables need not be set. */
export async function readSharedConfig(path: string, env: Environment): Promise<SharedConfig> {
  const config = parseConfig(readConfigText(path), path, env, [...FORMAT_KEYS, "requireReason"]);
  return { formats: await loadFormats(config, dirname(path)), requireReason: config.requireReason };
}
