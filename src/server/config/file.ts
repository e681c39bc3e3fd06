import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument } from "yaml";
import type { z } from "zod";
import { LazaretError } from "../../errors.js";
import { MAX_FILE_BYTES } from "../../topology/file.js";
import { isRecord } from "../../topology/validation.js";
import { type Config, configSchema } from "./config.js";
import { describeIssue } from "./issues.js";
import { type Environment, substitute } from "./variables.js";

const MAX_ISSUES = 10;

type Path = readonly PropertyKey[];

/** The config in a YAML or JSON text. Errors are INVALID_INPUT, start with `file:line`, and quote no secret. */
export function parseConfig(text: string, file: string, env: Environment): Config {
  const fail = (message: string): never => {
    throw new LazaretError("INVALID_INPUT", message);
  };
  if (Buffer.byteLength(text) > MAX_FILE_BYTES) fail(`${file} is over 1 MiB, so it is no config file.`);
  if (text.includes("\0") || text.includes("\uFFFD")) fail(`${file} is not UTF-8 text. Save it as UTF-8.`);
  const lineCounter = new LineCounter();
  const at = (offset: number, problem: string): string => `${file}:${lineCounter.linePos(offset).line}: ${problem}`;

  // The parser takes a lone CR for part of a line, so a first comment would swallow the file, masks and all.
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const document = parseDocument(source, { lineCounter, prettyErrors: false, merge: true });
  const [problem] = [...document.errors, ...document.warnings];
  // The parser's own message can quote the line.
  if (problem) fail(at(problem.pos[0], syntaxAdvice(problem.code)));
  substitute(document, env, (offset, why) => fail(at(offset, why)));
  let content: unknown;
  try {
    content = document.toJS() ?? {};
  } catch {
    fail(`${file}: an alias (*name) has no anchor, or is used too often. Quote a value that starts with "*".`);
  }

  const first = configSchema.safeParse(content, { reportInput: true });
  // What a variable gives is text, and an empty section is null. Only the schema knows what they should have been.
  for (const issue of first.error?.issues ?? []) retype(content, issue);
  const { data, error } = configSchema.safeParse(content, { reportInput: true });
  if (data) return data;
  const lines = error.issues.map(describeIssue).map(({ path, text }) => at(offsetOf(document, path), text));
  return fail(lines.slice(0, MAX_ISSUES).join("\n"));
}

function syntaxAdvice(code: string): string {
  const advice: Record<string, string> = {
    DUPLICATE_KEY: "this key is given twice.",
    TAB_AS_INDENT: "indent with spaces, not tabs.",
    MULTIPLE_DOCS: 'the file holds several documents. Remove the "---".',
  };
  const usual = `check the indentation, and quote a value with special characters, or with a \${VARIABLE} inside [] or {}.`;
  return `not valid YAML (${code}): ${advice[code] ?? usual}`;
}

function retype(content: unknown, issue: z.core.$ZodIssue): void {
  const key = issue.path.at(-1);
  const parent = issue.path.slice(0, -1).reduce((value: unknown, step) => Object(value)[step], content);
  if (issue.code !== "invalid_type" || key === undefined || typeof parent !== "object" || parent === null) return;
  const { expected, input } = issue;
  if (expected === "number" && typeof input === "string" && /^\d+(\.\d+)?$/.test(input))
    Reflect.set(parent, key, Number(input));
  if (expected === "boolean" && (input === "true" || input === "false")) Reflect.set(parent, key, input === "true");
  if ((expected === "object" || expected === "array") && input === null && isRecord(parent))
    Reflect.deleteProperty(parent, key);
}

/** Where the path's last key or item is written, or the nearest thing above it that is. */
function offsetOf(document: Document.Parsed, path: Path): number {
  if (path.length === 0) return document.contents?.range[0] ?? 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const step = path.at(-1);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === step)?.key
    : isSeq(parent) && parent.items[Number(step)];
  return (isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(document, path.slice(0, -1));
}
