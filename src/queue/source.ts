import type { Original } from "../amqp/move.js";
import type { WireMessage } from "../message/message.js";

/** A message that a reader holds. `ack` removes it from its queue. */
export interface Letter extends WireMessage, Original {}

/** One reading of a queue, the archive or a file. It gives only what it held when it was opened, and each message once. */
export interface Source<Message extends Letter = Letter> {
  /** How many messages it held when it was opened. */
  readonly total: number;
  /** How many more it is known to have held then, which it cannot give. */
  readonly outOfReach?: number | undefined;
  /** Why it has not given all that it held, as a sentence, if it has ended so. */
  readonly shortfall: string | undefined;
  /** Whether another process fetches its messages, so that asking early for the next ones saves time. */
  readonly isRemote?: boolean;
  /** The next messages: at least one and at most `most`, or none at the end. Ack or leave each of them. */
  next(most: number): Promise<Message[]>;
  /** Lets messages stay, unharmed, and frees their memory. */
  leave(letters: readonly Letter[]): Promise<void>;
  /** Leaves whatever is still held. Call it in a `finally`. */
  close(): Promise<void>;
}
