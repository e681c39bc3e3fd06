import { randomBytes } from "node:crypto";
import type { Archive } from "../../archive/database.js";
import { Refusal } from "../../auth/refusal.js";
import type { WireMessage } from "../../message/message.js";
import { countedPeek } from "../../operations/archive/counted-peek.js";
import { compileFilter } from "../../operations/filter/filter.js";
import type { Vhost } from "../config/vhosts.js";
import { LIMITS } from "../schemas/limits.js";
import type { ApiLook } from "../schemas/looks.js";
import { iso } from "../views/time.js";

/** What was at the head of a queue at one moment. The messages themselves stay in the broker. */
export interface Look extends ApiLook {
  messages: WireMessage[];
  bytes: number;
}

const MAX_KEPT_BYTES = 2 * LIMITS.lookBytes;
const MAX_AT_ONCE = 2;

/** The id by which the API knows a look's message. No archived message has one like it. */
export function lookedId(look: Look, index: number): string {
  return `look-${look.id}-${index}`;
}

export function isLookedId(id: string): boolean {
  return id.startsWith("look-");
}

/** Takes looks, and keeps each queue's latest in memory for a while. */
export class Looks {
  readonly #latest = new Map<string, Look>();
  readonly #running = new Map<string, Promise<Look>>();
  readonly #archive: Archive;
  readonly #closing: AbortSignal;

  constructor(archive: Archive, closing: AbortSignal) {
    this.#archive = archive;
    this.#closing = closing;
  }

  /** Two at once in a queue would each miss what the other holds. */
  take(vhost: Vhost, queue: string, limit: number): Promise<Look> {
    const key = keyOf(vhost.name, queue);
    if (this.#running.has(key))
      throw new Refusal("CONFLICT", `Somebody is looking at "${queue}". Try again in a moment.`);
    if (this.#running.size >= MAX_AT_ONCE)
      throw new Refusal("BUSY", "Other queues are being looked at. Try again in a moment.");
    const taking = this.#take(vhost, queue, limit).finally(() => this.#running.delete(key));
    this.#running.set(key, taking);
    return taking;
  }

  latest(vhost: string, queue: string): Look | undefined {
    this.#evict();
    return this.#latest.get(keyOf(vhost, queue));
  }

  get(id: string): Look {
    this.#evict();
    return [...this.#latest.values()].find((look) => look.id === id) ?? gone();
  }

  /** The message with an id that `lookedId` gave. */
  find(id: string): { look: Look; message: WireMessage } {
    const [, lookId = "", index] = /^look-(\w+)-(\d+)$/.exec(id) ?? [];
    const look = this.get(lookId);
    return { look, message: look.messages[Number(index)] ?? gone() };
  }

  /** Resolves when every message in hand has been given back. */
  async settled(): Promise<void> {
    await Promise.allSettled(this.#running.values());
  }

  async #take({ name: vhost, broker }: Vhost, queue: string, limit: number): Promise<Look> {
    const messages: WireMessage[] = [];
    let bytes = 0;
    const enough = new AbortController();
    const timer = setTimeout(() => enough.abort(), LIMITS.lookMs).unref();
    const selection = await compileFilter({ limit }, queue);
    const { total, stopped, warnings } = await countedPeek(this.#archive, broker, queue, selection, {
      signal: AbortSignal.any([enough.signal, this.#closing]),
      onMessages(batch) {
        for (const { exchange, routingKey, properties, body } of batch.map(({ message }) => message)) {
          if (bytes >= LIMITS.lookBytes) return enough.abort();
          bytes += body.length + properties.bytes.length;
          messages.push({ exchange, routingKey, properties, body });
        }
      },
    }).finally(() => clearTimeout(timer));
    const now = Date.now();
    const look: Look = {
      ...{ id: randomBytes(8).toString("hex"), vhost, queue, at: iso(now), expiresAt: iso(now + LIMITS.lookKeptMs) },
      ...{ total, seen: messages.length, warnings, messages, bytes },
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
