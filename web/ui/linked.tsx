import type { ReactNode } from "react";
import { withControlNames } from "./control-names";

/** Only printable ASCII, so that a link cannot look like another. Punctuation at its end belongs to the sentence. */
const LINK = /(\bhttps?:\/\/[!#-;=?-~]*[\w/=#&%+~-])/i;

/** What a person typed, as text, in which only http and https addresses become links. */
export function Linked({ text }: { text: string }): ReactNode {
  return text.split(LINK).map((part, index) =>
    index % 2 === 1 && URL.canParse(part) ? (
      <a key={index} className="typed-link" href={part} target="_blank" rel="noreferrer">
        {part}
      </a>
    ) : (
      withControlNames(part)
    ),
  );
}
