import type { Original } from "../amqp/move.js";
import type { WireMessage } from "../message/message.js";

/** A message in hand. `ack` removes it from its source. */
export interface Letter extends WireMessage, Original {}

/** Where an operation's messages come from. It gives only what it held when it was opened, and each message once. */
export interface Source {
  /** How many messages it held when it was opened. */
  readonly total: number;
  /** How many more it is known to have held then, which it cannot give. */
  readonly outOfReach?: number;
  /** Why it has not given all that it held, as a sentence, if it has ended so. */
  readonly shortfall: string | undefined;
  /** The next messages: at least one and at most `most`, or none at the end. Ack or leave each of them. */
  next(most: number): Promise<Letter[]>;
  /** Lets messages stay, unharmed, and frees their memory. */
  leave(letters: readonly Letter[]): Promise<void>;
  /** Leaves whatever is still in hand. Call it in a `finally`. */
  close(): Promise<void>;
}

/** Why a reader that wanted all of a source, and has read so many, has not seen all. `null` where it has. */
export function whyIncomplete({ total, shortfall }: Source, read: number): string | null {
  return shortfall ?? (read >= total ? null : `Stopped after ${read} of ${total} messages.`);
}
