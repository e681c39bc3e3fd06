import { EventEmitter } from "node:events";
import { LazaretError } from "../errors.js";
import { backoff, Condition, pause } from "../waiting.js";
import type { Connection, ConnectionOptions } from "./connection.js";
import { openAny, parseNodes, urlsOf } from "./nodes.js";

export interface ReconnectOptions extends ConnectionOptions {
  /** The longest wait between two rounds of tries. */
  maxDelayMs: number;
}

interface ReconnectEvents {
  up: [connection: Connection];
  down: [error: LazaretError];
  /** No URL answered in one round. It goes on trying. */
  failed: [error: LazaretError];
  blocked: [reason: string];
  unblocked: [];
}

/** A connection that comes back: after any loss it tries each URL in turn, with jittered back-off, until closed. */
export class ReconnectingConnection extends EventEmitter<ReconnectEvents> {
  readonly #urls: readonly string[];
  readonly #options: ReconnectOptions;
  readonly #changed = new Condition();
  readonly #closing = new AbortController();
  #connection: Connection | undefined;
  #next = 0;
  #failures = 0;

  constructor(urls: readonly string[], options: ReconnectOptions) {
    super();
    this.#urls = urls.flatMap((text) => urlsOf(parseNodes(text)));
    this.#options = options;
  }

  /** The open connection, or `undefined` between two. */
  get current(): Connection | undefined {
    return this.#connection?.isOpen ? this.#connection : undefined;
  }

  /** Tries each URL once, so that a wrong address, password or vhost shows at start. */
  async open(): Promise<void> {
    this.#adopt(await this.#tryEach());
  }

  /** The open connection, as soon as there is one. Fails only with `CLOSED`. */
  async ready(): Promise<Connection> {
    while (!this.#closing.signal.aborted) {
      if (this.current) return this.current;
      await this.#changed.until(() => this.current !== undefined || this.#closing.signal.aborted);
    }
    throw new LazaretError("CLOSED", "The client is closed.");
  }

  async close(): Promise<void> {
    this.#closing.abort();
    this.#changed.notify();
    await this.#connection?.close();
  }

  async #tryEach(): Promise<Connection> {
    const inTurn = [...this.#urls.slice(this.#next), ...this.#urls.slice(0, this.#next)];
    const { connection, url } = await openAny(inTurn, this.#options, this.#closing.signal);
    this.#next = (this.#next + inTurn.indexOf(url) + 1) % inTurn.length;
    return connection;
  }

  #adopt(connection: Connection): void {
    if (this.#closing.signal.aborted) return void connection.close();
    const openedAt = performance.now();
    this.#connection = connection;
    connection.on("blocked", (reason) => this.emit("blocked", reason));
    connection.on("unblocked", () => this.emit("unblocked"));
    connection.once("close", (error) => {
      if (!error) return;
      // A connection that drops at once counts as a failed try, or we would reconnect in a tight loop.
      if (performance.now() - openedAt > this.#options.maxDelayMs) this.#failures = 0;
      this.emit("down", error);
      void this.#reconnect();
    });
    this.#changed.notify();
    this.emit("up", connection);
  }

  async #reconnect(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      await pause(backoff(this.#failures++, this.#options.maxDelayMs), signal);
      if (signal.aborted) return;
      try {
        return this.#adopt(await this.#tryEach());
      } catch (error) {
        if (!signal.aborted) this.emit("failed", error as LazaretError);
      }
    }
  }
}
