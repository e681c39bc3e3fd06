import { randomBytes, randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { LazaretError, messageOf } from "../errors.js";
import { encodeLine } from "../message/export/line.js";
import type { MessageFormats } from "../message/formats.js";
import { arrivalKeyOf, type WireMessage } from "../message/message.js";

/** Where the lines of an export go. */
export interface Sink {
  /** Takes whole lines. For a discard it must resolve only once they would survive a power cut. */
  write(lines: Buffer): Promise<void>;
}

/** The queue that messages sit in, or sat in. */
export interface Origin {
  vhost: string;
  queue: string;
  /** How their failures are read. Default: only in the built-in ways. */
  formats?: MessageFormats;
}

/** Writes the lines of one export. It keeps the newest message back, since the last line has to say that it is. */
export class ExportWriter<Message extends WireMessage> {
  /** How many lines the sink has taken. */
  written = 0;
  readonly #sink: Sink;
  readonly #origin: Origin;
  readonly #run = { id: randomUUID(), at: new Date().toISOString() };
  #keptBack: Message[] = [];

  constructor(sink: Sink, { vhost, queue, formats }: Origin) {
    this.#sink = sink;
    this.#origin = { vhost, queue, formats };
  }

  /** Gives the messages that are now written. */
  add(letters: readonly Message[]): Promise<Message[]> {
    const ready = [...this.#keptBack, ...letters];
    this.#keptBack = ready.splice(-1);
    return this.#write(ready, false);
  }

  /** Writes the message that was kept back, and gives it. */
  end(isFinished: boolean): Promise<Message[]> {
    return this.#write(this.#keptBack.splice(0), isFinished);
  }

  /** Writes these messages as the whole export, at once. */
  async writeAll(messages: readonly Message[]): Promise<void> {
    await this.#write([...messages], true);
  }

  async #write(letters: Message[], isFinished: boolean): Promise<Message[]> {
    const lines = letters.map((letter, index) => {
      const { exchange, properties, body } = letter;
      const message = { exchange, routingKey: arrivalKeyOf(letter), properties, body };
      const last = isFinished && index === letters.length - 1;
      const position = { ...this.#run, number: this.written + index + 1, last };
      return Buffer.from(`${encodeLine({ ...this.#origin, message, position }, this.#origin.formats)}\n`);
    });
    if (lines.length > 0) await this.#sink.write(Buffer.concat(lines));
    this.written += lines.length;
    return letters;
  }
}

/** A new name for a file of a queue's messages. The queue's name must neither leave the folder nor look like an option. */
export function exportFileName(queue: string, kind: "discarded" | "kept"): string {
  const name = queue.replace(/[^\w.-]|^[.-]/g, "_").slice(0, 100);
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, "");
  return `${name}-${kind}-${time}-${randomBytes(2).toString("hex")}.ndjson`;
}

/** A new file that only its owner can read. Each write is on the disk when it resolves. */
export class ExportFile implements Sink {
  readonly path: string;
  readonly #handle: FileHandle;
  #size = 0;

  private constructor(path: string, handle: FileHandle) {
    this.path = path;
    this.#handle = handle;
  }

  /** Fails with INVALID_INPUT if anything has that name: a file, a link or a device. */
  static async create(path: string): Promise<ExportFile> {
    let file: ExportFile | undefined;
    try {
      file = new ExportFile(path, await open(path, "wx", 0o600));
      await syncFolder(dirname(path));
      return file;
    } catch (cause) {
      await file?.close();
      const exists = (cause as NodeJS.ErrnoException).code === "EEXIST";
      const problem = exists ? "it exists, and is never overwritten" : messageOf(cause);
      throw new LazaretError(
        "INVALID_INPUT",
        `Cannot create "${path}": ${problem}. Name another file with the option "out".`,
        {
          cause,
        },
      );
    }
  }

  get isEmpty(): boolean {
    return this.#size === 0;
  }

  /** Fails with UNSAFE, and then leaves the file as it was before. */
  async write(lines: Buffer): Promise<void> {
    try {
      await this.#handle.appendFile(lines);
      await this.#handle.sync();
      this.#size += lines.length;
    } catch (cause) {
      // If this fails too, the file ends as a kill would leave it, which an import can read.
      await this.#handle.truncate(this.#size).catch(() => {});
      const advice = 'Make room, or name a file on another disk with the option "out".';
      throw new LazaretError("UNSAFE", `Cannot write to "${this.path}": ${messageOf(cause)}. ${advice}`, { cause });
    }
  }

  /** Removes the file if nothing was written, unless `keepEmpty`. */
  async close({ keepEmpty = false }: { keepEmpty?: boolean } = {}): Promise<void> {
    await this.#handle.close();
    if (this.isEmpty && !keepEmpty) await rm(this.path, { force: true });
  }
}

/** Without this, a power cut can take the file's name away, and its content with it. */
async function syncFolder(path: string): Promise<void> {
  // Windows cannot open a folder, and journals names itself.
  if (process.platform === "win32") return;
  const folder = await open(path, "r");
  await folder.sync().finally(() => folder.close());
}
