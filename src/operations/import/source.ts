import { hasCode } from "../../errors.js";
import type { Letter, Source } from "../../queue/source.js";
import type { CheckedInput } from "./check.js";
import { type ExportedMessage, entriesOf } from "./lines.js";

/** A message of an export. The file stays as it is, so its `ack` does nothing. */
export interface Line extends Letter {
  readonly line: number;
  readonly queue: string;
}

const BATCH_BYTES = 16 * 2 ** 20;

/** The messages of an export that has been checked. */
export class FileSource implements Source {
  readonly total: number;
  shortfall: string | undefined;
  /** How many messages it has given, and the line of the last. */
  readonly given = { count: 0, line: 0 };
  readonly #entries: AsyncGenerator<ExportedMessage>;

  constructor({ input, total }: CheckedInput) {
    this.total = total;
    this.#entries = entriesOf(input);
  }

  async next(most: number): Promise<Line[]> {
    const batch: Line[] = [];
    for (let bytes = 0; batch.length < most && bytes < BATCH_BYTES && this.given.count < this.total; ) {
      const entry = await this.#nextEntry();
      if (!entry) break;
      const { message, line, queue } = entry;
      batch.push({ ...message, line, queue, ack: () => true });
      bytes += message.body.length + message.properties.bytes.length;
      this.given.count++;
      this.given.line = line;
    }
    return batch;
  }

  /** A line stays without any help. */
  async leave(): Promise<void> {}

  async close(): Promise<void> {
    await this.#entries.return(undefined);
  }

  async #nextEntry(): Promise<ExportedMessage | undefined> {
    try {
      return (await this.#entries.next()).value;
    } catch (error) {
      // Some messages may have been sent by now, so this has to end in a report.
      if (!hasCode(error, "INVALID_INPUT")) throw error;
      this.shortfall = error.message;
      return undefined;
    }
  }
}
