import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import type * as Protobuf from "protobufjs";
import { z } from "zod";
import { LazaretError, messageOf } from "../../errors.js";
import { avroDecoder } from "../../message/bodies/avro.js";
import { protobufDecoder } from "../../message/bodies/protobuf.js";
import type { BodyDecoder, BodyFormat } from "../../message/body-format.js";

const text = z.string().min(1, "It must not be empty.");

export const bodiesSchema = z
  .array(
    z
      .strictObject({
        queues: z
          .array(text)
          .min(1, 'Name at least one queue, or "*" for all.')
          .max(1000)
          .describe(
            "Names or patterns of queues. The first entry that names the queue where a message failed applies. Failing that, the first that names the queue that holds it",
          ),
        protobuf: z
          .strictObject({
            file: text.describe(
              "A `.proto` file. An import is looked for beside the file that imports it, then in each folder above. Google's well-known types are built in",
            ),
            type: text.describe("The message's name, with its package"),
          })
          .optional()
          .describe("The Protobuf schema. Give this or `avro`"),
        avro: z
          .strictObject({
            file: text.describe("The `.avsc` file that the publisher writes with"),
            type: text.optional().describe("The full name of one type in that file. Default: the whole schema"),
          })
          .optional()
          .describe("The Avro schema. Give this or `protobuf`"),
      })
      .refine(({ protobuf, avro }) => !protobuf !== !avro, 'Give one of "protobuf" and "avro".'),
  )
  .max(1000)
  .default([])
  .describe("The schemas of Protobuf and Avro bodies. A relative path starts at the config file's folder");

/** Reads the schema files, whose paths start at `folder`. Throws INVALID_INPUT, naming the entry and the file. */
export function loadBodyFormats(entries: z.output<typeof bodiesSchema>, folder: string): BodyFormat[] {
  return entries.map(({ queues, protobuf, avro }, index) => {
    const file = resolve(folder, protobuf?.file ?? avro?.file ?? "");
    try {
      return { queues, ...(protobuf ? loadProtobuf(file, protobuf.type) : avroDecoder(readSchema(file), avro?.type)) };
    } catch (error) {
      const why = messageOf(error).replace(/\.$/, "");
      throw new LazaretError("INVALID_INPUT", `bodies[${index}]: cannot use ${file}: ${why}.`, { cause: error });
    }
  });
}

function readSchema(file: string): string {
  if (!existsSync(file)) throw new Error("there is no such file");
  return readFileSync(file, "utf8")
    .replace(/^\uFEFF/, "")
    .replace(/\r\n?/g, "\n");
}

function loadProtobuf(file: string, typeName: string): BodyDecoder {
  const require = createRequire(import.meta.url);
  const protobuf = require("protobufjs") as typeof Protobuf;
  const root = new protobuf.Root();
  const loaded = new Set<string>();
  const load = (path: string): void => {
    if (loaded.has(path)) return;
    loaded.add(path);
    const builtIn = protobuf.common.get(path);
    if (builtIn) return void root.addJSON(builtIn.nested ?? {});
    for (const name of protobuf.parse(readSchema(path), root, { keepCase: true }).imports ?? []) {
      // The package holds Google's other files, such as descriptor.proto, which a custom option needs.
      const from = name.startsWith("google/protobuf/") ? require.resolve("protobufjs") : path;
      load(protobuf.common.get(name) ? name : findImport(name, dirname(from)));
    }
  };
  load(file);
  root.resolveAll();
  const type = root.lookup(typeName, [protobuf.Type]);
  if (!(type instanceof protobuf.Type)) throw new Error(`it has no message "${typeName}"`);
  return protobufDecoder(protobuf, type);
}

/** An import's path starts at the top of its project, which is the importing file's folder or one above it. */
function findImport(name: string, folder: string): string {
  if (existsSync(join(folder, name))) return join(folder, name);
  if (dirname(folder) !== folder) return findImport(name, dirname(folder));
  throw new Error(`the import "${name}" is neither beside the file that imports it nor in a folder above`);
}
