import pg from "pg";
import { LazaretError, messageOf } from "../../errors.js";
import { within } from "../../waiting.js";
import { storableText } from "../columns.js";
import { nameOf } from "../location.js";
import { adviceFor } from "./advice.js";
import { copyOut } from "./copy.js";

export interface Deadlines {
  connectMs: number;
  /** For the answer to a query, which includes a writer's wait for the write lock. */
  answerMs: number;
  /** The server frees this process's locks after hearing nothing from it for this long. */
  silenceMs: number;
}

export const DEADLINES: Deadlines = { connectMs: 5000, answerMs: 20_000, silenceMs: 10_000 };

/** A connection taken from the pool. Its queries fail with UNREACHABLE. */
export interface PooledConnection {
  /** With several statements, the result is the last one's. A `copy` must be one that `copyOut` can run. */
  query<Row>(sql: string, parameters?: readonly unknown[]): Promise<QueryResult<Row>>;
  /** Aborts when the connection has ended, or can no longer be trusted. */
  readonly broken: AbortSignal;
  /** Closes it, which ends its transaction and frees its locks. */
  abandon(): void;
  release(): void;
}

type QueryResult<Row> = { rows: Row[]; rowCount: number | null };

const POOL_WAIT_MS = 30_000;
const DISCONNECT_MS = 1000;

// Skips any setting that this PostgreSQL version lacks. `synchronous_commit` is changed only if it is "off", since
// every other mode already waits for the disk.
const SET_UP = `
  select set_config(name, value, false) from pg_settings join json_each_text($1) on key = name
  where name <> 'synchronous_commit' or setting = 'off'`;

/** A pool. It connects on demand and drops what has failed, so it outlasts a restart of the server. */
export class Connections {
  readonly #name: string;
  readonly #pool: pg.Pool;
  readonly #settings: string;
  readonly #open = new Set<pg.PoolClient>();

  constructor(url: string, size: number, deadlines: Deadlines, settings: Record<string, number> = {}) {
    this.#name = nameOf(url);
    this.#settings = JSON.stringify({ ...settingsFor(deadlines), ...settings });
    const config = configOf(url, deadlines);
    // pg's pool uses one timeout both for connecting and for waiting for a free client, so the clients get their own.
    class Client extends pg.Client {
      constructor() {
        super(config);
      }
    }
    const idleTimeoutMillis = deadlines.silenceMs / 2;
    this.#pool = new pg.Pool({ Client, max: size, connectionTimeoutMillis: POOL_WAIT_MS, idleTimeoutMillis });
    // The pool has dropped that idle connection, and the next query reports whatever is still wrong.
    this.#pool.on("error", () => {});
  }

  async acquire(): Promise<PooledConnection> {
    const client = await this.#pool.connect().catch((error: unknown) => Promise.reject(this.#unreachable(error)));
    const pooled = this.#pooled(client);
    if (this.#open.has(client)) return pooled;
    this.#open.add(client.once("end", () => this.#open.delete(client)));
    try {
      await pooled.query(SET_UP, [this.#settings]);
      return pooled;
    } catch (error) {
      pooled.abandon();
      pooled.release();
      throw error;
    }
  }

  /** Waits for the connections in use, but only briefly for a server that does not acknowledge the disconnect. */
  async close(): Promise<void> {
    if (this.#pool.ending) return;
    await this.#pool.end();
    const ends = [...this.#open].map((client) => new Promise((resolve) => client.once("end", resolve)));
    if (await within(DISCONNECT_MS, Promise.all(ends))) return;
    for (const client of this.#open) client.connection.stream.destroy();
  }

  #pooled(client: pg.PoolClient): PooledConnection {
    const broken = new AbortController();
    const fail = (error: unknown): void => broken.abort(this.#unreachable(error));
    client.on("error", fail);
    return {
      broken: broken.signal,
      abandon: () => fail(new Error("the connection was given up")),
      query: async <Row>(sql: string, parameters: readonly unknown[] = []) => {
        broken.signal.throwIfAborted();
        try {
          if (sql.startsWith("copy ")) return (await copyOut(client, sql)) as QueryResult<Row>;
          const values = parameters.map((value) => (typeof value === "string" ? storableText(value) : value));
          return [await client.query(sql, values)].flat().at(-1) as QueryResult<Row>;
        } catch (error) {
          // Nothing is known of the state of a connection whose answer never came, and connecting anew is cheap.
          fail(error);
          throw broken.signal.reason;
        }
      },
      release() {
        client.off("error", fail).release(broken.signal.aborted);
      },
    };
  }

  /** It keeps no cause, since the details of a database's error can quote a message. */
  #unreachable(error: unknown): LazaretError {
    const problem = messageOf(error instanceof AggregateError ? error.errors[0] : error);
    return new LazaretError(
      "UNREACHABLE",
      `The archive "${this.#name}" cannot be used: ${problem}. ${adviceFor(problem)}`,
    );
  }
}

function configOf(connectionString: string, { connectMs, answerMs }: Deadlines): pg.ClientConfig {
  const types = new pg.TypeOverrides();
  // Ids, times, counts and their sums all stay below 2^53.
  for (const type of [pg.types.builtins.INT8, pg.types.builtins.NUMERIC]) types.setTypeParser(type, Number);
  return {
    connectionString,
    types,
    fallback_application_name: "lazaret",
    connectionTimeoutMillis: connectMs,
    query_timeout: answerMs,
  };
}

function settingsFor({ answerMs, silenceMs }: Deadlines): Record<string, string | number> {
  return {
    synchronous_commit: "on",
    statement_timeout: answerMs,
    idle_in_transaction_session_timeout: silenceMs,
    // These cover a client that falls silent in the middle of a statement, which does not count as idle.
    transaction_timeout: 3 * answerMs,
    tcp_user_timeout: silenceMs,
    tcp_keepalives_idle: 5,
    tcp_keepalives_interval: 2,
    tcp_keepalives_count: 3,
    jit: "off",
  };
}
