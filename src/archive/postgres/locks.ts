import { createHash } from "node:crypto";
import { pause, within } from "../../waiting.js";
import type { Connections, PooledConnection } from "./connections.js";

/** The arguments of an advisory lock. Such locks belong to the database, and an archive is one schema of it. */
export function lockKey(name: string): string {
  const hash = createHash("sha256").update(`lazaret ${name}`).digest().readUInt32BE() >>> 1;
  return `${hash}, (select oid::int from pg_namespace where nspname = current_schema())`;
}

/**
 * Implements `Archive.exclusively`. The server must end a session of `connections` that has been idle for `silenceMs`.
 */
export async function exclusively<T>(
  connections: Connections,
  silenceMs: number,
  name: string,
  work: (lost: AbortSignal) => Promise<T>,
): Promise<T | undefined> {
  const session = await connections.acquire();
  try {
    const { rows } = await session.query<{ held: boolean }>(`select pg_try_advisory_lock(${lockKey(name)}) as held`);
    if (!rows[0]?.held) return undefined;
    const done = new AbortController();
    const pinging = keepAlive(session, silenceMs, AbortSignal.any([done.signal, session.broken]));
    try {
      return await work(session.broken);
    } finally {
      done.abort();
      await pinging;
      await queryOrAbandon(session, `select pg_advisory_unlock(${lockKey(name)})`, silenceMs / 2);
    }
  } finally {
    session.release();
  }
}

/** Pings the server, and abandons a silent session before the server can have given its lock to another instance. */
async function keepAlive(session: PooledConnection, silenceMs: number, signal: AbortSignal): Promise<void> {
  for (;;) {
    await pause(silenceMs / 5, signal);
    if (signal.aborted) return;
    await queryOrAbandon(session, "select 1", silenceMs / 2);
  }
}

async function queryOrAbandon(session: PooledConnection, sql: string, ms: number): Promise<void> {
  if (!(await within(ms, session.query(sql)).catch(() => false))) session.abandon();
}
