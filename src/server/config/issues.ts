import { z } from "zod";
import { isRecord, nearest } from "../../topology/validation.js";
import { configSchema } from "./config.js";

const KINDS: Record<string, string> = {
  ...{ string: "text (put it in quotes)", number: "a number", int: "a whole number", boolean: "true or false" },
  ...{ array: 'a list, with "- " before each entry', object: "a section with keys of its own" },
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
