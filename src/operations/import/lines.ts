import { constants } from "node:buffer";
import { LazaretError, messageOf } from "../../errors.js";
import { decodeLine, type Imported } from "../../message/export/line.js";
import type { JsonValue } from "../../message/export/readable.js";
import type { Input } from "./input.js";

/** A message and the line that it is on, counted from 1 as editors and sed do. */
export interface ExportedMessage extends Imported {
  line: number;
}

/**
 * The longest line in a gzip file, where a thousand bytes can stand for a million. It has room for a body of 128 MiB in
 * base64, which is the most that RabbitMQ 3 takes by default. A line in a plain file need only fit in a string.
 */
const MAX_PACKED_LINE_BYTES = 192 * 2 ** 20;
/** How much is read without any sign of a message: of blank lines, or of one line that does not start as one. */
const MAX_FILLER_BYTES = 64 * 2 ** 10;
const MESSAGE_START = /^\s*\{/;

/** It drops a byte order mark from the start of each line, where joining files can put one. */
const UTF8 = new TextDecoder("utf-8", { fatal: true });

/**
 * The messages of an export, holding one line at a time. Throws INVALID_INPUT at the first line that is wrong.
 * With `onCutEnd`, an unfinished last line is reported there and is no error.
 */
export async function* entriesOf(input: Input, onCutEnd?: (line: number) => void): AsyncGenerator<ExportedMessage> {
  let [messageBytes, blankBytes] = [0, 0];
  for await (const { line, bytes, isEnded } of linesOf(input)) {
    let json: JsonValue | undefined;
    try {
      const text = UTF8.decode(bytes);
      json = text.trim() === "" ? undefined : JSON.parse(text);
    } catch (cause) {
      const isCut = !isEnded && /^\ufeff?\{/.test(bytes.toString("utf8", 0, 4));
      if (isCut && onCutEnd) return onCutEnd(line);
      throw wrongLine(input, line, isCut ? cutOff(cause) : notJson(cause));
    }
    if (json === undefined) {
      blankBytes += bytes.length;
      if (blankBytes <= MAX_FILLER_BYTES + messageBytes) continue;
      throw wrongLine(input, line, "The blank lines up to here take over 64 KiB more than the messages. Remove them.");
    }
    let imported: Imported;
    try {
      imported = decodeLine(json);
    } catch (cause) {
      throw wrongLine(input, line, messageOf(cause));
    }
    messageBytes += bytes.length;
    yield { ...imported, line };
  }
}

export function wrongLine({ name, wasPacked }: Input, line: number, problem: string): LazaretError {
  // Damage can spoil a line long before the checksum at the end of the file reveals it.
  const advice = wasPacked ? ' If "gzip -t" finds the file damaged, get a whole copy.' : "";
  return new LazaretError("INVALID_INPUT", `Cannot import line ${line} of ${name}: ${problem}${advice}`);
}

function cutOff(cause: unknown): string {
  return (
    `It is cut off or damaged (${reasonOf(cause)}). Get a whole copy, or add the option "skipCutEnd" to import ` +
    "the lines before it. If a killed discard left the file so, that line's message is still in its queue."
  );
}

function notJson(cause: unknown): string {
  if (!(cause instanceof SyntaxError)) return "It is not UTF-8. Unpack the file, or save it as UTF-8.";
  return `It is not JSON (${reasonOf(cause)}). Mend or remove it. A message takes one line, so give jq its -c option.`;
}

/** The parser quotes the text around the fault, which may hold line breaks. */
function reasonOf(cause: unknown): string {
  return messageOf(cause).replace(/\s+/g, " ");
}

async function* linesOf(input: Input): AsyncGenerator<{ line: number; bytes: Buffer; isEnded: boolean }> {
  let parts: Buffer[] = [];
  let [line, length] = [1, 0];
  for await (const chunk of input.read()) {
    for (let at = 0; at < chunk.length; ) {
      const found = chunk.indexOf("\n", at);
      const end = found < 0 ? chunk.length : found + 1;
      const wasShort = length <= MAX_FILLER_BYTES;
      parts.push(chunk.subarray(at, end));
      length += end - at;
      at = end;
      if (wasShort && length > MAX_FILLER_BYTES) checkStart(input, line, Buffer.concat(parts, MAX_FILLER_BYTES));
      checkLength(input, line, length);
      if (found < 0) break;
      yield { line: line++, bytes: Buffer.concat(parts), isEnded: true };
      parts = [];
      length = 0;
    }
  }
  if (parts.length > 0) yield { line, bytes: Buffer.concat(parts), isEnded: false };
}

function checkStart(input: Input, line: number, start: Buffer): void {
  if (MESSAGE_START.test(start.toString())) return;
  const problem = 'It is over 64 KiB long, and does not start with "{". An export has one JSON object on each line.';
  throw wrongLine(input, line, problem);
}

function checkLength(input: Input, line: number, length: number): void {
  if (length > constants.MAX_STRING_LENGTH) throw wrongLine(input, line, "It is longer than any message.");
  if (!input.wasPacked || length <= MAX_PACKED_LINE_BYTES) return;
  const problem =
    "It unpacks to over 192 MiB, the limit for a line in a gzip file. If a message really is that large, unpack the " +
    "file first.";
  throw wrongLine(input, line, problem);
}
