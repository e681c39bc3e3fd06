import { mkdir, readdir, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, join } from "node:path";
import { LazaretError, messageOf } from "../errors.js";
import { shellWord } from "../message/shell-word.js";
import { ExportFile, exportFileName } from "./export-file.js";
import { ExportWriter } from "./export-writer.js";
import type { CopyStore } from "./kept-copies.js";

export const KEPT_DAYS = 14;

/** In the user's state folder, as the XDG Base Directory Specification has it. */
export function keptFolder(): string {
  const state = process.env.XDG_STATE_HOME;
  return join(state && isAbsolute(state) ? state : join(homedir(), ".local", "state"), "lazaret", "kept");
}

/** Keeps copies in a new export file that only its owner can read. */
export const keepInFile: CopyStore = async (origin) => {
  const folder = keptFolder();
  const path = join(folder, exportFileName(origin.queue, "kept"));
  const unwritable = (error: unknown): never => {
    const cause = error instanceof LazaretError ? error.cause : error;
    const advice = "XDG_STATE_HOME chooses another folder.";
    throw new LazaretError("UNSAFE", `Cannot write in "${folder}": ${messageOf(cause)}. ${advice}`, { cause });
  };
  await mkdir(folder, { recursive: true, mode: 0o700 }).catch(unwritable);
  const file = await ExportFile.create(path).catch(unwritable);
  return {
    whereabouts:
      `Copies are kept for ${KEPT_DAYS} days in "${path}". ` +
      `To put them back in "${origin.queue}": lazaret import ${shellWord(path)}`,
    // Each batch is a finished export, so the file is whole wherever a kill ends it.
    add: (messages) => new ExportWriter(file, origin).writeAll(messages).catch(unwritable),
    close: () => file.close(),
    remove: () => rm(path, { force: true }),
  };
};

/** Removes the kept files that were last written over `KEPT_DAYS` ago. Never fails. */
export async function removeOldKeptFiles(): Promise<void> {
  const folder = keptFolder();
  for (const name of await readdir(folder).catch(() => [])) {
    const path = join(folder, name);
    const writtenAt = (await stat(path).catch(() => undefined))?.mtimeMs ?? Date.now();
    if (/-kept-.*\.ndjson$/.test(name) && Date.now() - writtenAt > KEPT_DAYS * 86_400_000)
      await rm(path).catch(() => {});
  }
}
