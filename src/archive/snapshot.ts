import { existsSync, realpathSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { LazaretError, messageOf } from "../errors.js";
import type { Archive } from "./database.js";
import { unreachable } from "./sqlite/dialect.js";
import { migrationsRunIn } from "./sqlite/file.js";
import { openSqlite } from "./sqlite/open.js";

/**
 * Gives `work` a temporary copy of a SQLite archive, in the current format. The file itself is only read.
 * `isStale` tells whether anybody has written to it since.
 */
export async function withSnapshot<T>(
  path: string,
  work: (copy: Archive, isStale: () => boolean) => Promise<T>,
): Promise<T> {
  const file = openForReading(path);
  const folder = await mkdtemp(join(tmpdir(), "lazaret-move-"));
  try {
    const version = (): unknown => file.prepare("pragma data_version").get()?.data_version;
    const before = version();
    const copyPath = join(folder, "copy.db");
    try {
      file.prepare("vacuum into ?").run(copyPath);
    } catch (cause) {
      const problem = `Cannot copy "${path}" into ${tmpdir()}: ${messageOf(cause)}`;
      throw new LazaretError("UNREACHABLE", `${problem}. Set TMPDIR to a folder with room for it.`, { cause });
    }
    const copy = await openSqlite(copyPath);
    return await work(copy, () => version() !== before).finally(() => copy.close());
  } finally {
    file.close();
    await rm(folder, { recursive: true, force: true });
  }
}

function openForReading(path: string): InstanceType<typeof DatabaseSync> {
  try {
    if (!existsSync(path) || migrationsRunIn(path).length === 0) {
      throw new LazaretError("NOT_FOUND", `There is no archive at "${path}". Give the path of its SQLite file.`);
    }
    const file = new DatabaseSync(realpathSync(path), { readOnly: true });
    file.exec("pragma busy_timeout = 5000");
    return file;
  } catch (error) {
    throw unreachable(path, error);
  }
}
