import type { LetterDetail } from "../../archive/read.js";
import type { WireMessage } from "../../message/message.js";
import type { Letter } from "../../queue/source.js";

const DETAILS = new WeakMap<WireMessage, LetterDetail>();

/** An archived letter as the operations take it. An ack removes nothing. */
export function letterOf(detail: LetterDetail): Letter {
  const letter = { ...detail.message, ack: () => false };
  DETAILS.set(letter, detail);
  return letter;
}

/** What the archive knows about a message, if it came from there. */
export function storedAs(message: WireMessage): LetterDetail | undefined {
  return DETAILS.get(message);
}
