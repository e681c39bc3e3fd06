import { createReadStream } from "node:fs";
import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { LazaretError, messageOf } from "../errors.js";
import { MAX_DEFINITIONS_BYTES } from "../topology/model/definitions.js";
import type { TopologyFile } from "../topology/sources/files.js";

/** Reads files, the JSON, YAML and Terraform files under folders, and standard input for "-". Each is read once. */
export async function readTopologyFiles(paths: readonly string[]): Promise<TopologyFile[]> {
  const files = new Map<string, TopologyFile>();
  for (const path of new Set(paths)) {
    const optional = path !== "-" && (await stat(path).catch(cannotRead(path))).isDirectory();
    for (const file of optional ? await filesUnder(path) : [path]) {
      files.set(join(file), { name: nameOfPath(file), bytes: await readLimited(file), optional });
    }
  }
  return [...files.values()];
}

export function nameOfPath(path: string): string {
  return path === "-" ? "Standard input" : path;
}

/** Stops past the size limit, which is enough for the parser to refuse the file. */
export function readLimited(file: string): Promise<Buffer> {
  const stream = createReadStream(file, { end: MAX_DEFINITIONS_BYTES, ...(file === "-" && { fd: 0 }) });
  return buffer(stream).catch(cannotRead(file));
}

/** In order of name, as the broker imports a folder. Links to folders are not followed. */
async function filesUnder(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true }).catch(cannotRead(folder));
  const files: string[] = [];
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    if (entry.name.startsWith(".") || entry.name === "node_modules") continue;
    const path = join(folder, entry.name);
    if (entry.isDirectory()) files.push(...(await filesUnder(path)));
    else if (/\.(?:json|ya?ml|tf)$/i.test(entry.name)) files.push(path);
  }
  return files;
}

function cannotRead(path: string): (cause: unknown) => never {
  return (cause) => {
    throw new LazaretError("INVALID_INPUT", `Cannot read ${path}: ${messageOf(cause)}.`, { cause });
  };
}
