import { randomBytes } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { dirname } from "node:path";
import { LazaretError, messageOf } from "../errors.js";
import type { Sink } from "./export-writer.js";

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
      throw new LazaretError("INVALID_INPUT", `Cannot create "${path}": ${problem}. Name another file with --out.`, {
        cause,
      });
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
      const advice = "Make room, or name a file on another disk with --out.";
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
