import { randomUUID } from "node:crypto";
import { closeSync, openSync, readvSync, unlinkSync, writevSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Delivery } from "../amqp/delivery.js";
import { LazaretError, messageOf } from "../errors.js";
import type { WireMessage } from "../message/message.js";
import { Properties } from "../message/properties.js";

/** A batch holds no more than this, unless it is one message. */
export const BATCH_BYTES = 8 * 2 ** 20;
const MEMORY_BYTES = 3 * BATCH_BYTES;
const NO_BYTES = Buffer.alloc(0);

export function sizeOf(messages: readonly WireMessage[]): number {
  return messages.reduce((sum, { body, properties }) => sum + body.length + properties.bytes.length, 0);
}

interface Entry {
  /** It has no content where that is in the file. */
  delivery: Delivery;
  bytes: number;
  /** The properties are at `position`, and the body follows them. */
  inFile?: { descriptor: number; position: number; propertyBytes: number };
}

/**
 * Deliveries that have arrived and wait their turn. A prefetch counts messages, and the broker sends them all however
 * large they are, so what does not fit in `MEMORY_BYTES` waits in a temporary file. The broker still has every one of
 * them: losing the file loses nothing. Where it cannot be written, they wait in memory.
 *
 * The file is written synchronously, which keeps the socket from being read faster than the disk can follow.
 */
export class Inbox {
  #entries: Entry[] = [];
  #bytes = 0;
  #bytesInFile = 0;
  #file: { descriptor: number; end: number } | undefined;

  get length(): number {
    return this.#entries.length;
  }

  /** Whether the next batch would get no larger by waiting for more. */
  hasBatch(wanted: number): boolean {
    return this.length >= wanted || this.#bytes >= BATCH_BYTES;
  }

  /** Those that wait, for telling which they are. They may lack their content, so never copy or store them. */
  get waiting(): Delivery[] {
    return this.#entries.map(({ delivery }) => delivery);
  }

  add(delivery: Delivery): void {
    const bytes = sizeOf([delivery]);
    const fits = this.length === 0 || this.#bytes - this.#bytesInFile + bytes <= MEMORY_BYTES;
    const inFile = fits ? undefined : this.#write(delivery, bytes);
    this.#entries.push({
      delivery: inFile ? delivery.withContent(Properties.empty, NO_BYTES) : delivery,
      bytes,
      inFile,
    });
    this.#bytes += bytes;
    if (inFile) this.#bytesInFile += bytes;
  }

  /** The earliest, up to `most` of them and `BATCH_BYTES`. None only where none waits. */
  take(most = Number.POSITIVE_INFINITY): Delivery[] {
    const batch: Delivery[] = [];
    let bytes = 0;
    for (const entry of this.#entries) {
      if (batch.length >= most || (batch.length > 0 && bytes + entry.bytes > BATCH_BYTES)) break;
      batch.push(withItsContent(entry));
      bytes += entry.bytes;
    }
    for (const entry of this.#entries.splice(0, batch.length)) if (entry.inFile) this.#bytesInFile -= entry.bytes;
    this.#bytes -= bytes;
    if (this.#bytesInFile === 0) this.#closeFile();
    return batch;
  }

  /** Forgets those that wait, and frees the file. They go back to the queue when their channel closes. */
  clear(): void {
    this.#entries = [];
    this.#bytes = 0;
    this.#bytesInFile = 0;
    this.#closeFile();
  }

  #write({ properties, body }: Delivery, bytes: number): Entry["inFile"] {
    try {
      this.#file ??= { descriptor: openUnnamedFile(), end: 0 };
      const { descriptor, end: position } = this.#file;
      if (writevSync(descriptor, [properties.bytes, body], position) < bytes) return undefined;
      this.#file.end += bytes;
      return { descriptor, position, propertyBytes: properties.bytes.length };
    } catch {
      return undefined;
    }
  }

  #closeFile(): void {
    if (this.#file) closeSync(this.#file.descriptor);
    this.#file = undefined;
  }
}

/** Without a name, no other user can open it, and it is gone with the process however that ends. */
function openUnnamedFile(): number {
  const path = join(tmpdir(), `lazaret-${randomUUID()}`);
  const descriptor = openSync(path, "wx+", 0o600);
  try {
    unlinkSync(path);
    return descriptor;
  } catch (error) {
    closeSync(descriptor);
    throw error;
  }
}

function withItsContent({ delivery, bytes, inFile }: Entry): Delivery {
  if (!inFile) return delivery;
  const properties = Buffer.allocUnsafe(inFile.propertyBytes);
  const body = Buffer.allocUnsafe(bytes - inFile.propertyBytes);
  try {
    if (readvSync(inFile.descriptor, [properties, body], inFile.position) < bytes) throw new Error("it is too short");
  } catch (cause) {
    const problem = `Cannot read messages back from a temporary file in ${tmpdir()}: ${messageOf(cause)}`;
    throw new LazaretError("UNSAFE", `${problem}. They stay in their queue. Set TMPDIR to another folder.`, { cause });
  }
  return delivery.withContent(new Properties(properties), body);
}
