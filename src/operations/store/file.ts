import { hasCode } from "../../errors.js";
import type { Letter, Source } from "../../queue/source.js";
import type { CheckedInput } from "../import/check.js";
import { type ExportedMessage, entriesOf } from "../import/lines.js";
import type { Readable } from "./store.js";

/** A message of an export. The file stays as it is, so its `ack` does nothing. */
export interface FileLetter extends Letter {
  readonly line: number;
  readonly queue: string;
}

const BATCH = { count: 1000, bytes: 16 * 2 ** 20 };

/** The messages of an export that has been checked, for reading. */
export function fileStore(checked: CheckedInput): Readable<FileLetter> {
  return { open: async () => new FileSource(checked) };
}

class FileSource implements Source<FileLetter> {
  readonly total: number;
  shortfall: string | undefined;
  readonly #entries: AsyncGenerator<ExportedMessage>;
  #given = 0;

  constructor({ input, total }: CheckedInput) {
    this.total = total;
    this.#entries = entriesOf(input);
  }

  async next(most: number): Promise<FileLetter[]> {
    const batch: FileLetter[] = [];
    const count = Math.min(most, BATCH.count, this.total - this.#given);
    try {
      for (let bytes = 0; batch.length < count && bytes < BATCH.bytes; ) {
        const entry = await this.#entries.next();
        if (entry.done) break;
        const { message, line, queue } = entry.value;
        batch.push({ ...message, line, queue, ack: () => true });
        bytes += message.body.length + message.properties.bytes.length;
      }
    } catch (error) {
      // The file has changed since it was checked. Some messages may have been sent, so this has to end in a report.
      if (!hasCode(error, "INVALID_INPUT")) throw error;
      this.shortfall = error.message;
    }
    this.#given += batch.length;
    return batch;
  }

  async leave(): Promise<void> {}

  async close(): Promise<void> {
    await this.#entries.return(undefined);
  }
}
