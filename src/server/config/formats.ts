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

/** The formats in a config file. Its other keys are neither checked nor used, and their variables need not be set. */
export async function readFormats(path: string, env: Environment): Promise<MessageFormats> {
  return loadFormats(parseConfig(readConfigText(path), path, env, FORMAT_KEYS), dirname(path));
}
