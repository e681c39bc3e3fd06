import { type Document, isMap, isNode, isScalar, LineCounter, type Node, parseAllDocuments, Scalar, visit } from "yaml";
import { parseDefinitionsJson, SECTIONS } from "../model/definitions.js";
import { isRecord, refuse } from "../validation.js";
import { type ClusterDocument, documentOfResource, isOperatorResource } from "./operator.js";

// Manifests hold Secrets. So an error names a place in them, and never quotes a value.

const JSON_SECTION = new RegExp(`"(?:${SECTIONS.join("|")})"\\s*:\\s*\\[`);
/** Other programs have "policies" and "parameters" too. */
const RABBITMQ_FIELD = /"(?:queues|exchanges|vhosts?|rabbit(?:mq)?_version|apply-to|destination_type)"\s*:/;
const DEFINITIONS_KEY = /definitions?(?:\.json)?$/i;
const TEMPLATE = /^[^#"'\n]*\{\{/m;

/** Whether the text has the marks of a definitions file. It may still be broken. */
export function looksLikeDefinitions(text: string): boolean {
  return JSON_SECTION.test(text) && RABBITMQ_FIELD.test(text);
}

/**
 * The topology in Kubernetes manifests or Helm values, as YAML or JSON: the operator's resources, and definitions at
 * any depth, as JSON text, as base64 or as YAML. Throws INVALID_INPUT.
 */
export function parseManifests(text: string, file: string): ClusterDocument[] {
  const lineCounter = new LineCounter();
  const lineOf = (node: unknown): number => lineCounter.linePos((isNode(node) && node.range?.[0]) || 0).line;
  const found: ClusterDocument[] = [];
  const unrendered = (line: number): never =>
    refuse(`${file}:${line} is part of a template. Render it first, and audit what "helm template" prints.`);

  function toValue(node: Node, document: Document): Record<string, unknown> {
    visit(node, {
      // YAML reads an unquoted "{{ x }}" as a map whose key is a map.
      Pair: (_, { key }) => (isMap(key) ? unrendered(lineOf(key)) : undefined),
    });
    try {
      return node.toJS(document);
    } catch {
      return refuse(`${file}:${lineOf(node)} has a YAML alias that is undefined, or that expands too often.`);
    }
  }

  function readText(node: Scalar, key: string): void {
    if (typeof node.value !== "string") return;
    const encoded = /^[A-Za-z0-9+/=\s]+$/.test(node.value);
    const json = encoded ? new TextDecoder().decode(Buffer.from(node.value, "base64")) : node.value;
    if (!json.trimStart().startsWith("{")) return;
    if (!looksLikeDefinitions(json) && !(DEFINITIONS_KEY.test(key) && JSON_SECTION.test(json))) return;
    // Only a literal block keeps its lines, and it starts on the line after its "|".
    const keepsLines = node.type === Scalar.BLOCK_LITERAL && !encoded;
    const start = lineOf(node);
    found.push(parseDefinitionsJson(json, file, (line) => (keepsLines ? start + line : start)));
  }

  const options = { lineCounter, merge: true, uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  for (const document of parseAllDocuments(text, options)) {
    const [error] = document.errors;
    if (error) {
      const template = TEMPLATE.exec(text);
      if (template) unrendered(text.slice(0, template.index).split("\n").length);
      const { line, col } = lineCounter.linePos(error.pos[0]);
      const cause = error.code.toLowerCase().replaceAll("_", " ");
      refuse(`${file}:${line}:${col} is not valid YAML (${cause}). Check its indentation and quotes.`);
    }
    visit(document, {
      Pair(_, { key, value }) {
        const name = isScalar(key) ? String(key.value) : "";
        // It repeats the object that it annotates.
        if (name === "kubectl.kubernetes.io/last-applied-configuration") return visit.SKIP;
        if (isScalar(value)) readText(value, name);
        if (!isMap(value) || !DEFINITIONS_KEY.test(name) || !SECTIONS.some((one) => value.has(one))) return undefined;
        const root = toValue(value, document);
        if (!looksLikeDefinitions(JSON.stringify(root)) && !root.queues) return undefined;
        found.push({ root, file, lineOf: (section, i) => lineOf(value.getIn([section, i], true) ?? value) });
        return visit.SKIP;
      },
      Map(_, node) {
        if (!isOperatorResource({ apiVersion: node.get("apiVersion") }) || !node.has("spec")) return undefined;
        const resource = toValue(node, document);
        const own = isRecord(resource) && documentOfResource(resource, { file, line: lineOf(node) });
        if (own) found.push(own);
        return visit.SKIP;
      },
    });
  }
  return found;
}
