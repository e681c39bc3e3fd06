import { type Document, isNode, LineCounter, parseAllDocuments } from "yaml";
import { hasCode, LazaretError, messageOf } from "../errors.js";
import { checkDefinition, type QueueDefinition } from "./definition.js";
import { planTopology } from "./plan.js";
import { checkKeys, checkList, isRecord, refuse } from "./validation.js";

/** Room for thousands of queues; anything larger is some other file. */
export const MAX_FILE_BYTES = 1024 * 1024;

/** Lets every queue of a large file use shared settings, and stops aliases that multiply each other. */
const MAX_ALIASES = 10_000;

/**
 * The definitions in the text of a YAML or JSON file, each of which can be planned. Every YAML document holds
 * `{queues: [...]}`, a bare list or one definition. Errors are INVALID_INPUT and start with `file:line`.
 *
 * This module loads the YAML parser, so the library's entry point must not import it.
 */
export function parseDefinitions(text: string, file: string): QueueDefinition[] {
  if (Buffer.byteLength(text) > MAX_FILE_BYTES) refuse(`${file} is over 1 MiB. Split it, and apply each part.`);
  if (text.includes("\0") || text.includes("\uFFFD")) refuse(`${file} is not UTF-8 text. Save it as UTF-8.`);
  const lineCounter = new LineCounter();
  const place = (offset: number): string => `${file}:${lineCounter.linePos(offset).line}`;
  // The parser takes a lone CR for part of a line, so a comment would swallow the queues after it.
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const documents = parseAllDocuments(source, { lineCounter, prettyErrors: false, merge: true });
  const definitions = documents.flatMap((document) => definitionsIn(document, place));
  if (definitions.length === 0) refuse(`${file} defines no queues. Start it with "queues:" and "  - name: orders".`);
  return definitions;
}

function definitionsIn(document: Document.Parsed, place: (offset: number) => string): QueueDefinition[] {
  const [problem] = [...document.errors, ...document.warnings];
  if (problem) refuse(`${place(problem.pos[0])}: not valid YAML or JSON: ${problem.message}.`);

  const at = <Result>(path: (string | number)[], read: () => Result): Result => {
    try {
      return read();
    } catch (error) {
      const node = document.getIn(path, true);
      const offset = (isNode(node) ? node.range?.[0] : undefined) ?? document.range[0];
      const reason = hasCode(error, "INVALID_INPUT") ? error.message : `not valid YAML or JSON: ${messageOf(error)}.`;
      throw new LazaretError("INVALID_INPUT", `${place(offset)}: ${reason}`, { cause: error });
    }
  };

  const content: unknown = at([], () => document.toJS({ maxAliasCount: MAX_ALIASES }));
  if (content === null) return [];
  if (Array.isArray(content)) return content.map((entry, i) => at([i], () => definitionOf(entry)));
  if (isRecord(content) && "name" in content) return [at([], () => definitionOf(content))];
  const entries = at([], () => {
    checkKeys(content, ["queues"], "The top level");
    return checkList(content.queues, "queues");
  });
  return entries.map((entry, i) => at(["queues", i], () => definitionOf(entry)));
}

function definitionOf(entry: unknown): QueueDefinition {
  if (isRecord(entry) && "schema" in entry) {
    refuse(`Queue "${entry.name}": schema is code, so a file cannot hold it. Give it to defineQueue in the consumer.`);
  }
  const definition = checkDefinition(entry);
  planTopology(definition);
  return definition;
}
