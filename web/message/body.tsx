import { type ReactNode, useMemo, useState } from "react";
import type { ApiContent } from "../../src/server/schemas/messages";
import { Choice } from "../ui/choice";
import { Code, Scroller } from "../ui/code";
import { Copy } from "../ui/copy";
import { size } from "../ui/figures";
import { Panel } from "../ui/page";
import { Empty, Notice } from "../ui/states";
import { hexDump } from "./hex";
import { indented, indentedTokens } from "./json";

const FORMS = [
  ["json", "JSON"],
  ["text", "Text"],
  ["hex", "Hex"],
] as const;
/** Colour takes an element for each token, which a longer body would make slow. */
const COLOURED_CHARS = 50_000;

export function Body({ body, isOriginal }: { body: ApiContent["body"]; isOriginal?: boolean }): ReactNode {
  const [title, what] = isOriginal ? ["Original body", "the original"] : ["Body", "the body"];
  const { kind, text, bytes, gzip, cut, problem } = body;
  const source = body.schema ?? body.charset;
  // The hex of a decoded text would not be the message's bytes.
  const offered = { json: kind === "json" && !cut, text: true, hex: source === undefined };
  const forms = FORMS.filter(([form]) => offered[form]);
  const [chosen, choose] = useState<string>(kind === "binary" ? "hex" : "json");
  const form = forms.some(([form]) => form === chosen) ? chosen : "text";
  const content = useMemo(() => contentOf(kind, text, form), [kind, text, form]);

  if (kind === "withheld" || bytes === 0) {
    return (
      <Panel title={title}>
        {problem && <Notice tone="warn">{problem}</Notice>}
        <Empty
          title={kind === "withheld" ? "This body cannot be masked, so only an operator sees it." : "It is empty."}
        />
      </Panel>
    );
  }
  const aside = (
    <>
      <span className="quiet">
        {size(bytes)}
        {gzip && ", gzip, shown unpacked"}
        {source && `, decoded from ${source}`}
      </span>
      {kind !== "binary" && !cut && <Copy what={what} text={text} />}
      <Choice label={`Show ${what} as`} options={forms} value={form} onChange={choose} />
    </>
  );
  return (
    <Panel title={title} aside={aside}>
      {problem && <Notice tone="warn">{problem}</Notice>}
      {cut && (
        <Notice tone="warn">
          This is only the start. {isOriginal ? "Go back to the original and export it" : "Export the message"} to get
          all of it.
        </Notice>
      )}
      {form === "hex" ? (
        <Scroller label={title} kind="code unwrapped">
          <pre>{content}</pre>
        </Scroller>
      ) : (
        <Code label={title}>{content}</Code>
      )}
    </Panel>
  );
}

function contentOf(kind: ApiContent["body"]["kind"], text: string, form: string): ReactNode {
  if (kind === "binary") {
    const bytes = Uint8Array.from(atob(text), (char) => char.charCodeAt(0));
    return form === "hex" ? hexDump(bytes) : new TextDecoder().decode(bytes);
  }
  if (form === "hex") return hexDump(new TextEncoder().encode(text));
  if (form === "text") return text;
  if (text.length > COLOURED_CHARS) return indented(text);
  return indentedTokens(text).map((token, index) => (
    <span key={index} className={`json-${token.kind}`}>
      {token.text}
    </span>
  ));
}
