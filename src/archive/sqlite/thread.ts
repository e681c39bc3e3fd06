import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import { type MessagePort, Worker } from "node:worker_threads";
import type { StatementSyncInstance } from "@photostructure/sqlite";
import type { QueryResult } from "kysely";
import { MAX_STATEMENTS, SET_UP, valuesOf, withBuffers } from "./file.js";

/** Longer than SQLite waits for a locked file. */
const EXIT_WAIT_MS = 6000;

interface Settings {
  /** The path of the SQLite library. */
  library: string;
  url: string;
  setUp: string;
  maxStatements: number;
  /** Shared between the threads. It holds 1 while the thread calls SQLite, and for good once the process exits. */
  lock: Int32Array;
}

/** The bytes of the values at the indexes `blobs` are in `bytes`, end to end, and `values` has their lengths. */
interface Statement {
  sql: string;
  values: unknown[];
  blobs: number[];
  bytes: Uint8Array;
}

type Answer = { inTransaction: boolean } & ({ result: QueryResult<Record<string, unknown>> } | { error: string });

/** A second connection to an existing file, on a thread of its own. It runs one statement at a time. */
export class SqliteThread {
  readonly #worker: Worker;
  readonly #exited: Promise<void>;
  #failure: Error | undefined;
  #waiting: ((answer: Answer) => void) | undefined;
  #inTransaction = false;
  /** Holds the blobs of each statement in turn. A new buffer for each would wait long for the garbage collector. */
  #bytes: Uint8Array = new Uint8Array(new SharedArrayBuffer(0));

  constructor(path: string) {
    const workerData: Settings = {
      library: createRequire(import.meta.url).resolve("@photostructure/sqlite"),
      // With this mode, SQLite makes no new file in place of one that has just been moved.
      url: `${pathToFileURL(path)}?mode=rw`,
      setUp: `${SET_UP}; pragma cache_size = -16384`,
      maxStatements: MAX_STATEMENTS,
      lock: new Int32Array(new SharedArrayBuffer(4)),
    };
    // A thread cannot load TypeScript, so it gets its code as text. That works from the source and from a build alike.
    const code = `const { parentPort, workerData } = require("node:worker_threads");
      (${serve})(require, parentPort, workerData);`;
    // The process's own options could preload modules, or have the text read as an ES module.
    const options = { execArgv: [], env: { ...process.env, NODE_OPTIONS: "" } };
    this.#worker = new Worker(code, {
      ...options,
      eval: true,
      workerData,
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    });
    this.#worker.on("message", (answer: Answer) => this.#answer(answer));
    this.#worker.on("error", (error) => {
      this.#failure ??= error;
    });
    // Exiting stops the thread, and the library aborts the process if that happens during one of its calls.
    const awaitCall = (): void => {
      while (Atomics.exchange(workerData.lock, 0, 1) === 1) {
        if (Atomics.wait(workerData.lock, 0, 1, EXIT_WAIT_MS) === "timed-out") return;
      }
    };
    process.once("exit", awaitCall);
    this.#exited = new Promise((resolve) => {
      this.#worker.once("exit", () => {
        process.off("exit", awaitCall);
        this.#failure ??= new Error("the thread that writes to it has ended");
        this.#answer({ inTransaction: false, error: this.#failure.message });
        resolve();
      });
    });
  }

  get isRunning(): boolean {
    return this.#failure === undefined;
  }

  get inTransaction(): boolean {
    return this.#inTransaction;
  }

  /** Fails if the thread ends before it has answered. */
  async run<Row>(sql: string, parameters: readonly unknown[] = []): Promise<QueryResult<Row>> {
    if (this.#failure) throw this.#failure;
    const statement = statementOf(sql, parameters, this.#bytes);
    this.#bytes = statement.bytes;
    this.#worker.postMessage(statement);
    this.#worker.ref();
    const answer = await new Promise<Answer>((resolve) => {
      this.#waiting = resolve;
    });
    if ("error" in answer) throw new Error(answer.error);
    return { ...answer.result, rows: answer.result.rows.map(withBuffers) as Row[] };
  }

  /** Never fails. */
  async close(): Promise<void> {
    this.#worker.ref();
    this.#worker.postMessage(null);
    await this.#exited;
  }

  #answer(answer: Answer): void {
    this.#inTransaction = answer.inTransaction;
    // An idle thread keeps no process alive.
    this.#worker.unref();
    this.#waiting?.(answer);
    this.#waiting = undefined;
  }
}

/** Packs the blobs, in `room` if they fit. Sent as it is, each would take along the larger buffer that it is part of. */
function statementOf(sql: string, parameters: readonly unknown[], room: Uint8Array): Statement {
  const values = valuesOf(parameters);
  const blobs: number[] = [];
  let size = 0;
  values.forEach((value, index) => {
    if (!(value instanceof Uint8Array)) return;
    blobs.push(index);
    size += value.length;
  });
  const bytes = size <= room.length ? room : new Uint8Array(new SharedArrayBuffer(2 * size));
  let at = 0;
  for (const index of blobs) {
    const blob = values[index] as Uint8Array;
    bytes.set(blob, at);
    values[index] = blob.length;
    at += blob.length;
  }
  return { sql, values, blobs, bytes };
}

/** The thread's whole program. It runs from its text, so it can use nothing else in this module. */
function serve(load: NodeJS.Require, port: MessagePort, settings: Settings): void {
  function locked<T>(call: () => T): T {
    if (Atomics.exchange(settings.lock, 0, 1) === 1) throw new Error("the process is exiting");
    try {
      return call();
    } finally {
      Atomics.store(settings.lock, 0, 0);
      Atomics.notify(settings.lock, 0);
    }
  }

  const { DatabaseSync }: typeof import("@photostructure/sqlite") = locked(() => load(settings.library));
  const db = locked(() => new DatabaseSync(new URL(settings.url)));
  // Also after an uncaught error, since an open transaction would keep the file locked.
  process.once("exit", () => locked(() => db.close()));
  locked(() => db.exec(settings.setUp));
  const prepared = new Map<string, { statement: StatementSyncInstance; reads: boolean }>();

  function run({ sql, values, blobs, bytes }: Statement): QueryResult<Record<string, unknown>> {
    let at = 0;
    for (const index of blobs) {
      const length = values[index] as number;
      values[index] = bytes.subarray(at, at + length);
      at += length;
    }
    let entry = prepared.get(sql);
    if (!entry) {
      if (prepared.size >= settings.maxStatements) prepared.clear();
      const statement = db.prepare(sql);
      entry = { statement, reads: statement.columns().length > 0 };
      prepared.set(sql, entry);
    }
    if (entry.reads) return { rows: entry.statement.all(...values) };
    const { changes, lastInsertRowid } = entry.statement.run(...values);
    return { rows: [], numAffectedRows: BigInt(changes), insertId: BigInt(lastInsertRowid) };
  }

  function answer(statement: Statement): Answer {
    try {
      return { result: run(statement), inTransaction: db.isTransaction };
    } catch (error) {
      return { error: (error as Error).message, inTransaction: db.isTransaction };
    }
  }

  port.on("message", (statement: Statement | null) => {
    if (statement === null) port.close();
    else port.postMessage(locked(() => answer(statement)));
  });
}
