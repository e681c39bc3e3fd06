import { randomUUID } from "node:crypto";
import { encodeLine } from "../message/export/line.js";
import { arrivalKeyOf, type WireMessage } from "../message/message.js";
import type { Letter } from "./source.js";

/** Where the lines of an export go. */
export interface Sink {
  /** Takes whole lines. For a discard it must resolve only once they would survive a power cut. */
  write(lines: Buffer): Promise<void>;
}

/** The queue that messages sit in, or sat in. */
export interface Origin {
  vhost: string;
  queue: string;
}

/** Writes the lines of one export. It keeps the newest message back, since the last line has to say that it is. */
export class ExportWriter {
  /** How many lines the sink has taken. */
  written = 0;
  readonly #sink: Sink;
  readonly #origin: Origin;
  readonly #run = { id: randomUUID(), at: new Date().toISOString() };
  #keptBack: Letter[] = [];

  constructor(sink: Sink, { vhost, queue }: Origin) {
    this.#sink = sink;
    this.#origin = { vhost, queue };
  }

  /** Gives the messages that are now written. */
  add(letters: readonly Letter[]): Promise<Letter[]> {
    const ready = [...this.#keptBack, ...letters];
    this.#keptBack = ready.splice(-1);
    return this.#write(ready, false);
  }

  /** Writes the message that was kept back, and gives it. */
  end(isFinished: boolean): Promise<Letter[]> {
    return this.#write(this.#keptBack.splice(0), isFinished);
  }

  /** Writes these messages as the whole export, at once. */
  async writeAll(messages: readonly WireMessage[]): Promise<void> {
    await this.#write([...messages], true);
  }

  async #write<Message extends WireMessage>(letters: Message[], isFinished: boolean): Promise<Message[]> {
    const lines = letters.map((letter, index) => {
      const { exchange, properties, body } = letter;
      const message = { exchange, routingKey: arrivalKeyOf(letter), properties, body };
      const last = isFinished && index === letters.length - 1;
      const position = { ...this.#run, number: this.written + index + 1, last };
      return Buffer.from(`${encodeLine({ ...this.#origin, message, position })}\n`);
    });
    if (lines.length > 0) await this.#sink.write(Buffer.concat(lines));
    this.written += lines.length;
    return letters;
  }
}
