import { randomUUID } from "node:crypto";
import { type FileHandle, open, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { addAbortSignal, pipeline, type Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { hasCode, LazaretError, messageOf } from "../../errors.js";

/** The bytes of an export. They are read twice: once to check them all, and once to send them. */
export interface Input {
  /** For errors, such as `"orders.ndjson"` with its quotes. */
  readonly name: string;
  /** Whether it came as gzip. Its lines are those of what was inside. */
  readonly wasPacked?: boolean;
  /** How far the latest `read` has come, in bytes of the file as it is stored. `total` is 0 while it is not known. */
  readonly progress?: { done: number; total: number };
  /** From the start, and the same each time. */
  read(): AsyncIterable<Buffer>;
}

/** A stream that can be read only once. */
interface Pipe {
  stream: Readable;
  chunks: AsyncIterator<Buffer>;
  signal: AbortSignal | undefined;
}

const CHUNK_BYTES = 2 ** 20;

/**
 * An open file. What can be read only once, such as a pipe, is copied to a private file that has no name as it is
 * first read. Gzip is unpacked anew for each reading and never stored, so a reader that stops at a wrong line has
 * unpacked no more than that. Reading a cut or damaged gzip file ends in INVALID_INPUT.
 */
export class InputFile implements Input {
  readonly name: string;
  wasPacked = false;
  readonly #handle: FileHandle;
  #stored: { size: number; mtimeMs: number };
  #position = 0;
  /** Until all of it has been copied. */
  #pipe: Pipe | undefined;

  private constructor(name: string, handle: FileHandle, stored: { size: number; mtimeMs: number }, pipe?: Pipe) {
    this.name = name;
    this.#handle = handle;
    this.#stored = stored;
    this.#pipe = pipe;
  }

  static async open(path: string, signal?: AbortSignal): Promise<InputFile> {
    const name = `"${path}"`;
    const handle = await open(path, "r").catch((cause: unknown) => unreadable(name, cause));
    const stats = await handle.stat();
    if (!stats.isFile()) return InputFile.of(name, handle.createReadStream(), signal);
    // A download that was cut this short no longer shows what it is.
    return new InputFile(name, handle, stats).#detectGzip(stats.size < 2 && /\.gz$/i.test(path));
  }

  static async of(name: string, stream: Readable, signal?: AbortSignal): Promise<InputFile> {
    const path = join(tmpdir(), `lazaret-import-${randomUUID()}`);
    const handle = await open(path, "wx+", 0o600).catch((cause: unknown) => unreadable(name, cause));
    await rm(path);
    const stats = await handle.stat();
    const chunks = (signal ? addAbortSignal(signal, stream) : stream)[Symbol.asyncIterator]();
    return new InputFile(name, handle, stats, { stream, chunks, signal }).#detectGzip();
  }

  get progress(): { done: number; total: number } {
    return { done: this.#position, total: this.#pipe ? 0 : this.#stored.size };
  }

  read(): AsyncGenerator<Buffer> {
    return this.wasPacked ? unpacked(this.name, this.#stored.size, this.#readStored()) : this.#readStored();
  }

  close(): Promise<void> {
    this.#pipe?.stream.destroy();
    return this.#handle.close();
  }

  async *#readStored(): AsyncGenerator<Buffer> {
    for (let position = 0; await this.#holds(position + 1); ) {
      const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, this.#stored.size - position));
      const { bytesRead } = await this.#handle
        .read(chunk, 0, chunk.length, position)
        .catch((cause: unknown) => unreadable(this.name, cause));
      const { size, mtimeMs } = await this.#handle.stat();
      if (bytesRead === 0 || size !== this.#stored.size || mtimeMs !== this.#stored.mtimeMs) {
        throw new LazaretError("INVALID_INPUT", `${this.name} changed while it was in use. Let its writer finish.`);
      }
      position += bytesRead;
      this.#position = position;
      yield chunk.subarray(0, bytesRead);
    }
  }

  /** Whether the file has this many bytes, once as much of the pipe is copied as that takes. */
  async #holds(bytes: number): Promise<boolean> {
    while (this.#pipe && this.#stored.size < bytes) {
      const { chunks, signal } = this.#pipe;
      try {
        const { done, value } = await chunks.next();
        if (done) this.#pipe = undefined;
        else await this.#handle.appendFile(value);
        this.#stored = await this.#handle.stat();
      } catch (cause) {
        signal?.throwIfAborted();
        unreadable(this.name, cause);
      }
    }
    return this.#stored.size >= bytes;
  }

  async #detectGzip(isKnownGzip = false): Promise<InputFile> {
    try {
      this.wasPacked = isKnownGzip || ((await this.#holds(2)) && (await isGzip(this.#readStored())));
      // Only its whole size shows whether all of a gzip file was unpacked.
      if (this.wasPacked) await this.#holds(Number.POSITIVE_INFINITY);
      return this;
    } catch (error) {
      await this.close();
      throw error;
    }
  }
}

function unreadable(name: string, cause: unknown): never {
  throw new LazaretError("INVALID_INPUT", `Cannot read ${name}: ${messageOf(cause)}.`, { cause });
}

/** Goes by the first two bytes, since a browser may unpack a download and keep its name. */
export async function isGzip(chunks: AsyncIterable<Buffer>): Promise<boolean> {
  for await (const chunk of chunks) return chunk[0] === 0x1f && chunk[1] === 0x8b;
  return false;
}

/** What `size` bytes of one or more joined gzip files hold. Throws INVALID_INPUT unless all of them are sound. */
export async function* unpacked(name: string, size: number, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  const refuse = (problem: string): LazaretError =>
    new LazaretError("INVALID_INPUT", `Cannot import ${name}: ${problem}. Nothing was sent. Get a whole copy.`);
  if (size === 0) throw refuse("it is empty, so it is cut off");
  const gunzip = createGunzip({ chunkSize: 2 ** 20 });
  try {
    // A failure of the input reaches the loop through `gunzip`.
    yield* pipeline(chunks, gunzip, () => {});
  } catch (cause) {
    if (hasCode(cause, "INVALID_INPUT")) throw cause;
    const isCut = (cause as NodeJS.ErrnoException).code === "Z_BUF_ERROR";
    throw refuse(`the gzip file is ${isCut ? "cut off" : "damaged"} (${messageOf(cause)})`);
  }
  // Where zeros follow a file, zlib stops without a word, whatever comes after them.
  if (gunzip.bytesWritten < size) throw refuse(`the gzip file is damaged after byte ${gunzip.bytesWritten}`);
}
