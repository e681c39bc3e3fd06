import { readFileSync } from "node:fs";
import { type Document, isMap, isNode, isScalar, isSeq, LineCounter, type Node, parseDocument, visit } from "yaml";
import { z } from "zod";
import { LazaretError, messageOf } from "../../errors.js";
import { MAX_FILE_BYTES } from "../../topology/file.js";
import { isRecord, nearest } from "../../topology/validation.js";
import { type Config, configSchema } from "./config.js";

const MAX_ISSUES = 10;

type Path = readonly PropertyKey[];

export function readConfigText(path: string): string {
  try {
    return readFileSync(path, "utf8");
  } catch (error) {
    throw new LazaretError("INVALID_INPUT", `Cannot read the config: ${messageOf(error)}.`);
  }
}

/**
 * The config in a YAML or JSON text. Errors are INVALID_INPUT, start with `file:line`, and quote no secret.
 * With `only`, every other top-level key gets its default, whatever the text has for it. An unknown key is still refused.
 */
export function parseConfig(text: string, file: string, env: Environment, only?: readonly string[]): Config {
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
  const sections = only?.map((key) => document.get(key, true)).filter(isNode) ?? [document];
  for (const section of sections) substitute(section, env, (offset, why) => fail(at(offset, why)));
  let content: unknown;
  try {
    content = document.toJS() ?? {};
  } catch {
    fail(`${file}: an alias (*name) has no anchor, or is used too often. Quote a value that starts with "*".`);
  }
  if (only && isRecord(content)) {
    for (const key of Object.keys(configSchema.shape)) if (!only.includes(key)) Reflect.deleteProperty(content, key);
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

export type Environment = Readonly<Record<string, string | undefined>>;

const REFERENCE = /\$\$\{|\$\{([^}]*)(\}?)/g;

/**
 * Replaces `${NAME}` and `${NAME:-default}` in a parsed document's values, so that a variable is only ever the text
 * of one value. `$${` gives a literal `${`. `refuse` gets the offset of the value at fault.
 */
export function substitute(
  document: Document | Node,
  env: Environment,
  refuse: (offset: number, problem: string) => never,
): void {
  visit(document, {
    Scalar(key, node) {
      if (key === "key" || typeof node.value !== "string") return;
      const offset = node.range?.[0] ?? 0;
      node.value = node.value.replace(REFERENCE, (_, reference: string | undefined, end: string) => {
        if (reference === undefined) return "${";
        const [, name, fallback] = (end && /^([A-Za-z_]\w*)(?::-(.*))?$/s.exec(reference)) || [];
        if (name === undefined)
          refuse(offset, `a variable is written \${NAME} or \${NAME:-default}. For a literal \${, write $\${.`);
        const value = (Object.hasOwn(env, name) && env[name]) || fallback;
        return (
          value ??
          refuse(offset, `the environment variable ${name} is unset or empty. Set it, or write \${${name}:-default}.`)
        );
      });
    },
  });
}

const KINDS: Record<string, string> = {
  string: "text (put it in quotes)",
  number: "a number",
  int: "a whole number",
  boolean: "true or false",
  array: 'a list, with "- " before each entry',
  object: "a section with keys of its own",
};

/** One thing that is wrong with the config, as a sentence that names its key. `path` leads to the place. */
export function describeIssue(issue: z.core.$ZodIssue): { path: PropertyKey[]; text: string } {
  const { path } = issue;
  const key = z.core.toDotPath(path) || "The file";
  if (issue.code === "unrecognized_keys") {
    const [unknown = ""] = issue.keys;
    const known = keysAt(z.toJSONSchema(configSchema, { io: "output", unrepresentable: "any" }), path).concat(
      keysAt(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }), path),
    );
    const suggestion = nearest(unknown, known);
    const advice =
      suggestion && suggestion !== unknown
        ? `Did you mean "${suggestion}"?`
        : `The keys are: ${[...new Set(known)].filter((name) => name !== unknown).join(", ")}.`;
    // A missing space after a colon makes a key of the key and its value together.
    const quoted = /^[A-Za-z_-]{1,24}$/.test(unknown) ? ` "${unknown}"` : "";
    return { path: [...path, unknown], text: `${key} has an unknown key${quoted}. ${advice}` };
  }
  if (issue.input === undefined && issue.code !== "custom") return { path, text: `${key} is missing.` };
  if (issue.code === "invalid_type")
    return { path, text: `${key} must be ${KINDS[issue.expected] ?? issue.expected}.` };
  return { path, text: `${key}: ${issue.message}` };
}

/** The keys that a JSON Schema allows at `path`. */
function keysAt(schema: unknown, path: readonly PropertyKey[]): string[] {
  if (!isRecord(schema)) return [];
  const choices = schema.oneOf ?? schema.anyOf;
  if (Array.isArray(choices)) return choices.flatMap((choice) => keysAt(choice, path));
  const properties = isRecord(schema.properties) ? schema.properties : {};
  const [step, ...rest] = path;
  if (step === undefined) return Object.keys(properties);
  return keysAt(typeof step === "number" ? schema.items : properties[String(step)], rest);
}
