import type { BodyFormat } from "./body-format.js";
import type { Dialect } from "./dialects/dialect.js";

/** What a config adds to the built-in ways of reading a message. Each service and each command has its own. */
export interface MessageFormats {
  dialects: readonly Dialect[];
  bodies: readonly BodyFormat[];
}

/** Without a config. The built-in dialects and JSON bodies are always read. */
export const NO_FORMATS: MessageFormats = { dialects: [], bodies: [] };
