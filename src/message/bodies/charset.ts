import { isUtf8 } from "node:buffer";

/** The properties in which publishers name a charset. */
export interface Declared {
  contentType?: string;
  contentEncoding?: string;
}

/** The text of bytes that are in a declared charset other than UTF-8, or `undefined` where they are not. */
export function inDeclaredCharset(bytes: Buffer, declared: Declared): { text: string; charset: string } | undefined {
  const charset = nameIn(declared) ?? (byteOrderOf(bytes) && "utf-16");
  if (!charset || /^utf-?8$/.test(charset)) return undefined;
  const isUtf16 = charset.startsWith("utf-16");
  // Publishers mislabel UTF-8, and text in an 8-bit charset is hardly ever valid UTF-8 unless it is ASCII.
  // UTF-16 and ISO 2022 often are, so for those it takes the start of a JSON or XML document as well.
  if (isUtf8(bytes) && !bytes.includes(0)) {
    const isDocument = /^\s*[[{<]/.test(bytes.toString("latin1", 0, 64));
    if (isUtf16 ? isDocument : !(charset.startsWith("iso-2022") && bytes.includes(0x1b))) return undefined;
  }
  try {
    // Without a byte order mark, Java writes the high byte first, and .NET the low one.
    const label = charset === "utf-16" ? (byteOrderOf(bytes) ?? (bytes[0] === 0 ? "utf-16be" : "utf-16le")) : charset;
    const decoder = new TextDecoder(label, { fatal: true });
    // Unless it streams, Node 20 reads windows-1252 as Latin-1, which has no "€".
    const text = decoder.decode(bytes, { stream: true }) + decoder.decode();
    return text.includes("\0") ? undefined : { text, charset };
  } catch {
    // The name is no charset, or the bytes are not in it.
    return undefined;
  }
}

/** Whether the properties name anything but UTF-8 in the place of a charset. */
export function mayBeInOtherCharset(declared: Declared): boolean {
  return !/^utf-?8$/.test(nameIn(declared) ?? "utf-8");
}

/** Spring and Celery put the charset in `contentEncoding`, Spring after any "gzip:". */
function nameIn({ contentType = "", contentEncoding = "" }: Declared): string | undefined {
  const name =
    /;\s*charset\s*=\s*"?([\w.:-]+)/i.exec(contentType)?.[1] ??
    /^(?:gzip\s*[:,]\s*)?(?!gzip$)([\w.-]+)$/i.exec(contentEncoding)?.[1];
  return name
    ?.toLowerCase()
    .replace(/^latin[-_]/, "latin")
    .replace(/^utf[-_]?16[-_]?/, "utf-16");
}

function byteOrderOf([first, second]: Buffer): string | undefined {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : undefined;
}
