import { drained, print } from "./output.js";

/** A write for each item would cost more than making it. */
const WRITE_CHARS = 32_768;

/** Prints one JSON object whose first field is a list, item by item, so that the list need not fit in memory. */
export class JsonList {
  /** Until then nothing has been printed, and an error can still have the output to itself. */
  begun = false;
  readonly #name: string;
  #last: string | undefined;
  #lines: string[] = [];
  #chars = 0;

  constructor(name: string) {
    this.#name = name;
  }

  async add(item: unknown): Promise<void> {
    this.#begin();
    if (this.#last !== undefined) {
      if (this.#lines.push(`    ${this.#last},`) === 1) setImmediate(() => this.#flush());
      this.#chars += this.#last.length;
      if (this.#chars >= WRITE_CHARS) this.#flush();
    }
    this.#last = JSON.stringify(item);
    await drained();
  }

  /** Ends the list, and the object with these fields, of which there must be at least one. */
  end(fields: object): void {
    this.#begin();
    this.#flush();
    if (this.#last !== undefined) print(`    ${this.#last}`);
    print(`  ],${JSON.stringify(fields, null, 2).slice(1)}`);
  }

  #flush(): void {
    if (this.#lines.length > 0) print(this.#lines.splice(0).join("\n"));
    this.#chars = 0;
  }

  #begin(): void {
    if (!this.begun) print(`{\n  ${JSON.stringify(this.#name)}: [`);
    this.begun = true;
  }
}
