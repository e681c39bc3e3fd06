import { LazaretError } from "../../errors.js";
import { type Decoded, decodeMessage } from "../decoded.js";
import { type MessageFormats, NO_FORMATS } from "../formats.js";
import { cleanPaste } from "./clean.js";
import { looksFlat, readFlat } from "./flat.js";
import { isExplained, unreadMarks } from "./marks.js";
import { messageOf, type PastedMessage } from "./message.js";
import { readRabbitmqadmin } from "./rabbitmqadmin.js";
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
export function readPaste(text: string, formats: MessageFormats = NO_FORMATS): PastedMessage[] {
  checkSize(Buffer.byteLength(text));
  return inText(text, 0, formats);
}

/** The messages in a paste. `warning` says that it also holds marks of a failure that were not understood. */
export interface Paste {
  messages: PastedMessage[];
  warning: string | null;
}

const MAX_NAMED_MARKS = 6;

/**
 * Reads a paste for a person. Throws INVALID_INPUT as `readPaste` does, if the text holds no message, and if it holds
 * marks of a failure but none could be read.
 */
export function examinePaste(text: string, formats: MessageFormats = NO_FORMATS): Paste {
  const messages = readPaste(text, formats);
  const marks = unreadMarks(text, messages, formats);
  if (marks.length === 0) {
    if (messages.length === 0) throw nothingToExplain(text);
    return { messages, warning: null };
  }
  const names = marks.slice(0, MAX_NAMED_MARKS).join(", ");
  const problem = `The input has marks of a failure (${names}) that were not understood.`;
  const advice = elisionAdvice(text) ?? "Paste the whole message as JSON, or copy it from the management UI.";
  if (!messages.some((one) => isExplained(one, formats)))
    throw new LazaretError("INVALID_INPUT", `${problem} ${advice}`);
  const doubt = `${problem} They may be this message's.`;
  return {
    messages: messages.map((one) => (isExplained(one, formats) ? one : { ...one, notes: [...one.notes, doubt] })),
    warning: `${problem} What is shown is incomplete. ${advice}`,
  };
}

/** Decodes a pasted message, with the paste's own notes first. */
export function decodePasted({ view, notes }: PastedMessage, formats: MessageFormats = NO_FORMATS): Decoded {
  const decoded = decodeMessage(view, formats);
  return { ...decoded, notes: [...notes, ...decoded.notes] };
}

function elisionAdvice(text: string): string | null {
  return /\[(Object|Array)\]/.test(text)
    ? "Node's printer elided its values: print the message with console.dir(x, {depth: null})."
    : null;
}

/** The error for a text in which `readPaste` found nothing. */
function nothingToExplain(text: string): LazaretError {
  const advice =
    elisionAdvice(text) ??
    "Paste a whole message, its headers or its x-death: from the management UI, as JSON, or as a program printed it.";
  const problem = text.trim() === "" ? "The input is empty." : "Found no message and no failure headers in the input.";
  return new LazaretError("INVALID_INPUT", `${problem} ${advice}`);
}

function inText(pasted: string, quoting: number, formats: MessageFormats): PastedMessage[] {
  const text = cleanPaste(pasted);
  const listed = readRabbitmqadmin(text).flatMap((table) => messageOf(table, formats) ?? []);
  if (listed.length > 0) return listed;
  const flat = (): PastedMessage[] => readFlat(text).flatMap((table) => messageOf(table, formats) ?? []);
  const nested = (): PastedMessage[] => [...readValues(text)].flatMap((value) => inValue(value, quoting, formats));
  const [likely, other] = looksFlat(text) ? [flat, nested] : [nested, flat];
  const found = likely();
  return found.length > 0 ? found : other();
}

/** A message is not searched further: its body may well quote another. */
function inValue(value: Value, quoting: number, formats: MessageFormats): PastedMessage[] {
  if (typeof value === "string") {
    const mayHoldOne = value.length >= "{x-death:[]}".length && /[[{\n]/.test(value);
    return mayHoldOne && quoting < MAX_QUOTING ? inText(value, quoting + 1, formats) : [];
  }
  if (!(value instanceof Map || Array.isArray(value))) return [];
  const message = messageOf(value, formats);
  return message ? [message] : [...value.values()].flatMap((inner) => inValue(inner, quoting, formats));
}
