import { LazaretError } from "../../errors.js";
import { type Decoded, decodeMessage } from "../decoded.js";
import { cleanPaste } from "./clean.js";
import { looksFlat, readFlat } from "./flat.js";
import { messageOf, type PastedMessage } from "./message.js";
import { readValues } from "./reader.js";
import type { Value } from "./value.js";

export const MAX_PASTE_BYTES = 8 * 1024 * 1024;

/** How many times over a message may be quoted inside a string, as by a logger and then a log shipper. */
const MAX_QUOTING = 4;

export function checkSize(bytes: number): void {
  if (bytes <= MAX_PASTE_BYTES) return;
  const problem = `The input is larger than ${MAX_PASTE_BYTES / 2 ** 20} MiB.`;
  throw new LazaretError("INVALID_INPUT", `${problem} Give only the lines that hold the messages.`);
}

/**
 * The messages in a text as a person pasted it, in their order; none if it holds none.
 * Throws INVALID_INPUT past the limits of size and nesting, and nothing else.
 */
export function readPaste(text: string): PastedMessage[] {
  checkSize(Buffer.byteLength(text));
  return inText(text, 0);
}

/** Decodes a pasted message, with the paste's own notes first. */
export function decodePasted({ view, notes }: PastedMessage): Decoded {
  const decoded = decodeMessage(view);
  return { ...decoded, notes: [...notes, ...decoded.notes] };
}

/** The error for a text in which `readPaste` found nothing. */
export function nothingToExplain(text: string): LazaretError {
  const advice = /\[(Object|Array)\]/.test(text)
    ? "Node's printer elided its values: print the message with console.dir(x, {depth: null})."
    : "Paste a whole message, its headers or its x-death: from the management UI, as JSON, or as a program printed it.";
  const problem = text.trim() === "" ? "The input is empty." : "Found no message and no failure headers in the input.";
  return new LazaretError("INVALID_INPUT", `${problem} ${advice}`);
}

function inText(pasted: string, quoting: number): PastedMessage[] {
  const text = cleanPaste(pasted);
  const flat = (): PastedMessage[] => readFlat(text).flatMap((table) => messageOf(table) ?? []);
  const nested = (): PastedMessage[] => [...readValues(text)].flatMap((value) => inValue(value, quoting));
  const [likely, other] = looksFlat(text) ? [flat, nested] : [nested, flat];
  const found = likely();
  return found.length > 0 ? found : other();
}

/** A message is not searched further: its body may well quote another. */
function inValue(value: Value, quoting: number): PastedMessage[] {
  if (typeof value === "string") {
    const mayHoldOne = value.length >= "{x-death:[]}".length && /[[{\n]/.test(value);
    return mayHoldOne && quoting < MAX_QUOTING ? inText(value, quoting + 1) : [];
  }
  if (!(value instanceof Map || Array.isArray(value))) return [];
  const message = messageOf(value);
  return message ? [message] : [...value.values()].flatMap((inner) => inValue(inner, quoting));
}
