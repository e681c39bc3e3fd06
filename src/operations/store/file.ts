import { hasCode, LazaretError } from "../../errors.js";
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

/** The messages of one queue in an export. It fails at the end if the file has only those of other queues. */
export function fileStoreOf(checked: CheckedInput, queue: string): Readable<FileLetter> {
  return {
    async open() {
      const source = new FileSource(checked);
      let [hasAny, other] = [false, ""];
      const next = async (most: number): Promise<FileLetter[]> => {
        for (let batch = await source.next(most); batch.length > 0; batch = await source.next(most)) {
          const own = batch.filter((letter) => letter.queue === queue);
          hasAny ||= own.length > 0;
          if (own.length > 0) return own;
          other = batch[0]?.queue ?? other;
        }
        if (hasAny || source.shortfall) return [];
        const problem = `${checked.input.name} has no messages of "${queue}". It has some of "${other}".`;
        throw new LazaretError("INVALID_INPUT", problem);
      };
      return {
        total: source.total,
        get shortfall() {
          return source.shortfall;
        },
        next,
        leave: () => source.leave(),
        close: () => source.close(),
      };
    },
  };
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
