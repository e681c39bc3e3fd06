import { matchesPattern } from "../name-pattern.js";

/** Reads bodies by one schema. */
export interface BodyDecoder {
  /** For people, such as "Protobuf shop.Order". */
  name: string;
  /** Throws where the bytes do not fit. `isPartial` says that they hold more than the schema describes. */
  decode(bytes: Buffer): { value: unknown; isPartial?: boolean };
}

/** How to read the bodies of some queues, where they are not JSON. */
export interface BodyFormat extends BodyDecoder {
  /** Names or patterns. */
  queues: readonly string[];
}

/** The first of the formats that is for this queue. */
export function bodyFormatOf(formats: readonly BodyFormat[], queue: string | null): BodyFormat | undefined {
  if (queue === null) return undefined;
  return formats.find(({ queues }) => queues.some((pattern) => matchesPattern(pattern, queue)));
}
