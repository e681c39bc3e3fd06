import { Refusal } from "./refusal.js";

/** Limits how many of something each token may have going at once. */
export class ConcurrencyLimit {
  readonly #taken = new Map<string, number>();
  readonly #most: number;
  readonly #what: string;

  constructor(most: number, what: string) {
    this.#most = most;
    this.#what = what;
  }

  async hold<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    const taken = this.#taken.get(name) ?? 0;
    if (taken >= this.#most) {
      throw new Refusal("BUSY", `This token has ${taken} ${this.#what} going already. Try again when one has ended.`);
    }
    this.#taken.set(name, taken + 1);
    try {
      return await work();
    } finally {
      this.#taken.set(name, (this.#taken.get(name) ?? 1) - 1);
    }
  }
}
