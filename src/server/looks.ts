import { randomBytes } from "node:crypto";
import type { Place } from "../archive/letter.js";
import { type Caller, maySee } from "../auth/caller.js";
import type { Operations } from "../operations/operations.js";
import type { PeekControls } from "../operations/peek.js";
import type { DeadLetter, Readable } from "../operations/store/store.js";
import { Refusal } from "./refusal.js";
import { LIMITS } from "./schemas/limits.js";
import type { ApiLook } from "./schemas/looks.js";
import { iso } from "./views/time.js";

/** What was at the head of a queue at one moment. The messages themselves stay in the broker. */
export interface Look extends ApiLook {
  messages: DeadLetter[];
  bytes: number;
}

const MAX_KEPT_BYTES = 2 * LIMITS.lookBytes;
const MAX_AT_ONCE = 2;

/** The id of a look's message is `look-LOOK-INDEX`. No archived message has one like it. */
export function isLookedId(id: string): boolean {
  return id.startsWith("look-");
}

/** A look's messages, for reading. */
export function lookStore({ messages }: Look): Readable {
  return {
    async open({ ids, order, cursor }) {
      const named = ids && new Set(ids);
      const ordered = order === "newest" ? messages.toReversed() : messages;
      const start = cursor === undefined ? 0 : ordered.findIndex(({ id }) => id === cursor) + 1;
      if (cursor !== undefined && start === 0) throw new Refusal("INVALID_INPUT", "That cursor is not of this look.");
      const ahead = ordered.slice(start).filter(({ id = "" }) => named?.has(id) ?? true);
      const next = async (most: number): Promise<DeadLetter[]> => ahead.splice(0, Math.min(most, LIMITS.page));
      return { total: ahead.length, shortfall: undefined, next, leave: async () => {}, close: async () => {} };
    },
  };
}

/** Takes looks, and keeps each queue's latest in memory for a while. */
export class Looks {
  readonly #latest = new Map<string, Look>();
  readonly #running = new Map<string, Promise<Look>>();
  readonly #readings = new Set<Promise<unknown>>();
  readonly #closing: AbortSignal;

  constructor(closing: AbortSignal) {
    this.#closing = closing;
  }

  take(operations: Operations, { vhost, queue }: Place, limit: number): Promise<Look> {
    const key = keyOf(vhost, queue);
    if (this.#running.has(key))
      throw new Refusal("CONFLICT", `Somebody is looking at "${queue}". Try again in a moment.`);
    if (this.#running.size >= MAX_AT_ONCE)
      throw new Refusal("BUSY", "Other queues are being looked at. Try again in a moment.");
    const taking = this.#take(operations, { vhost, queue }, limit).finally(() => this.#running.delete(key));
    this.#running.set(key, taking);
    return taking;
  }

  latest(vhost: string, queue: string): Look | undefined {
    this.#evict();
    return this.#latest.get(keyOf(vhost, queue));
  }

  get(caller: Caller, id: string): Look {
    this.#evict();
    return [...this.#latest.values()].find((look) => look.id === id && maySee(caller, look)) ?? gone();
  }

  find(caller: Caller, id: string): { look: Look; message: DeadLetter } {
    const [, lookId = "", index] = /^look-(\w+)-(\d+)$/.exec(id) ?? [];
    const look = this.get(caller, lookId);
    return { look, message: look.messages[Number(index)] ?? gone() };
  }

  /** Has `settled` also wait for a reading of a live queue that is kept as no look. */
  include<Result>(reading: Promise<Result>): Promise<Result> {
    this.#readings.add(reading);
    return reading.finally(() => this.#readings.delete(reading));
  }

  /** Resolves when every message that is held has been given back. */
  async settled(): Promise<void> {
    await Promise.allSettled([...this.#running.values(), ...this.#readings]);
  }

  async #take(operations: Operations, { vhost, queue }: Place, limit: number): Promise<Look> {
    const id = randomBytes(8).toString("hex");
    const messages: DeadLetter[] = [];
    let bytes = 0;
    const enough = new AbortController();
    const timer = setTimeout(() => enough.abort(), LIMITS.lookMs).unref();
    const controls: PeekControls = {
      signal: AbortSignal.any([enough.signal, this.#closing]),
      onMessages(batch) {
        for (const { exchange, routingKey, properties, body } of batch.map(({ letter }) => letter)) {
          if (bytes >= LIMITS.lookBytes) return enough.abort();
          bytes += body.length + properties.bytes.length;
          messages.push({
            id: `look-${id}-${messages.length}`,
            exchange,
            routingKey,
            properties,
            body,
            ack: () => false,
          });
        }
      },
    };
    const { total, stopped, warnings } = await operations
      .look({ vhost, queue, from: "queue", selection: { limit } }, controls)
      .finally(() => clearTimeout(timer));
    const now = Date.now();
    const look: Look = {
      id,
      vhost,
      queue,
      at: iso(now),
      expiresAt: iso(now + LIMITS.lookKeptMs),
      total,
      seen: messages.length,
      warnings,
      messages,
      bytes,
      stopped: enough.signal.aborted ? `A look ends at its limit of time or size. "lazaret peek" has none.` : stopped,
    };
    this.#latest.delete(keyOf(vhost, queue));
    this.#latest.set(keyOf(vhost, queue), look);
    this.#evict();
    return look;
  }

  #evict(): void {
    let bytes = 0;
    for (const [key, look] of [...this.#latest].reverse()) {
      if (bytes >= MAX_KEPT_BYTES || Date.parse(look.expiresAt) <= Date.now()) this.#latest.delete(key);
      bytes += look.bytes;
    }
  }
}

function keyOf(vhost: string, queue: string): string {
  return JSON.stringify([vhost, queue]);
}

function gone(): never {
  throw new Refusal(
    "NOT_FOUND",
    "That look has expired, or a newer one has replaced it. Look at the queue again.",
    "look",
  );
}
