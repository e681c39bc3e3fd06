/** Up to this size, a loop is faster than a call into Node, and it allocates nothing. */
const SHORT = 64;
const SLOTS = 1024;

/** Copies a part of `source` to `at` in `target`, which must have room, and gives the position after it. */
export function copyBytes(source: Buffer, start: number, end: number, target: Buffer, at: number): number {
  if (start === 0 && end === source.length) {
    target.set(source, at);
    return at + end;
  }
  if (end - start > SHORT) return at + source.copy(target, at, start, end);
  let to = at;
  for (let from = start; from < end; from++) target[to++] = source[from] as number;
  return to;
}

/** Reads UTF-8, and gives the same string again for short ASCII texts that repeat, as the names of headers do. */
export class TextReader {
  readonly #recent: string[] = new Array(SLOTS).fill("");

  read(bytes: Buffer, start: number, end: number): string {
    const size = end - start;
    if (size > SHORT) return bytes.toString("utf8", start, end);
    let hash = size;
    for (let at = start; at < end; at++) hash = (Math.imul(hash, 31) + (bytes[at] as number)) | 0;
    const slot = hash & (SLOTS - 1);
    const recent = this.#recent[slot] as string;
    if (recent.length === size) {
      let same = 0;
      while (same < size && recent.charCodeAt(same) === bytes[start + same]) same++;
      if (same === size) return recent;
    }
    const text = bytes.toString("utf8", start, end);
    // With one character for each byte, it holds only ASCII and U+FFFD, which equals no byte.
    if (text.length === size) this.#recent[slot] = text;
    return text;
  }
}
