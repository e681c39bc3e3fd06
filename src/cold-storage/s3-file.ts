import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { Unshipped } from "../archive/cold.js";
import type { StoredLetter } from "../archive/letter.js";
import { encodeLine } from "../message/export/line.js";
import { arrivalKeyOf } from "../message/message.js";
import { pack } from "./parcel.js";
import { digestOfLetters, type ShippingOutcome } from "./store.js";

/** One whole export. The same letters always give the same key and the same lines. */
export interface ColdFile {
  /** Below the configured prefix. */
  key: string;
  content: Buffer;
}

const ID_DIGITS = 12;

/** `vhost/queue/day`, by the UTC day on which the letter was archived. */
export function folderOf({ vhost, queue, archivedAt }: Unshipped): string {
  return [segmentOf(vhost), segmentOf(queue), dayOf(archivedAt)].join("/");
}

/** The same for letters that may share a file. Two names can share a folder, and an import takes one vhost at a time. */
export function queueAndDayOf({ vhost, queue, archivedAt }: Unshipped): string {
  return JSON.stringify([vhost, queue, dayOf(archivedAt)]);
}

/** The file of one queue's letters of one day, as they were archived. It has none of those in `refused`. */
export async function fileOf(
  letters: readonly StoredLetter[],
): Promise<{ file?: ColdFile; refused: ShippingOutcome[] }> {
  const [first, last] = [letters[0], letters.at(-1)];
  if (!first || !last) return { refused: [] };
  // It covers every letter, so a late or repeated upload can only ever replace a file with its equal.
  const id = digestOfLetters(letters);
  const at = new Date(last.archivedAt).toISOString();
  const { packed, refused } = await pack(letters, (letter, index) => {
    const archived = letter.original ?? letter.message;
    const message = { ...archived, routingKey: arrivalKeyOf(archived) };
    const position = { id, at, number: index + 1, last: letter === last };
    return `${encodeLine({ vhost: letter.vhost, queue: letter.queue, message, position })}\n`;
  });
  if (refused.length > 0) {
    const rest = await fileOf(packed.map(({ letter }) => letter));
    return { file: rest.file, refused: [...refused, ...rest.refused] };
  }
  const name = [first.id.padStart(ID_DIGITS, "0"), last.id.padStart(ID_DIGITS, "0"), id].join("-");
  const content = await promisify(gzip)(Buffer.concat(packed.map(({ bytes }) => bytes)));
  return { file: { key: `${folderOf(first)}/${name}.ndjson.gz`, content }, refused };
}

function dayOf(time: number): string {
  return new Date(time).toISOString().slice(0, 10);
}

/** A name as one step of a key or of a downloaded file's path. Each line has the exact name. */
function segmentOf(name: string): string {
  // SeaweedFS confirms an upload to a folder that ends in ".versions", and then never lists it.
  return name.replace(/^\.|\.(?=versions$)|[^\p{L}\p{N}._-]/gu, "_") || "_";
}
