import { expect, test } from "vitest";
import { z } from "zod";
import { configSchema } from "../../src/server/config/config.js";
import { codeSpans, firstColumn, proseOf } from "./pages.js";

/** Sections of the config that have a page of their own. */
const SECTIONS = {
  sso: "docs/sso.md",
  dialects: "docs/dialects.md",
  alerts: "docs/alerts.md",
  coldStorage: "docs/cold-storage.md",
  replayRules: "docs/other-languages.md",
  bodies: "docs/bodies.md",
  approvals: "docs/approvals.md",
};

/** The paths of a schema's values, such as `vhosts[].name`. */
function keysOf(schema: unknown, path = ""): string[] {
  const { properties, items, oneOf, anyOf } = schema as z.core.JSONSchema.JSONSchema;
  const inner = [
    ...Object.entries(properties ?? {}).flatMap(([key, value]) => keysOf(value, path ? `${path}.${key}` : key)),
    ...(items ? keysOf(items, `${path}[]`) : []),
    ...(oneOf ?? anyOf ?? []).flatMap((choice) => keysOf(choice, path)),
  ];
  return inner.length > 0 ? inner : [path.replace(/\[\]$/, "")];
}

const isUnder = (section: string, key: string) => key.startsWith(`${section}.`) || key.startsWith(`${section}[].`);

const KEYS = keysOf(z.toJSONSchema(configSchema, { io: "input", unrepresentable: "any" }));

test("the table in docs/service.md has every key of the config, and no other", () => {
  const expected = KEYS.map((key) => Object.keys(SECTIONS).find((name) => isUnder(name, key)) ?? key);
  const listed = firstColumn("docs/service.md", "The config");
  expect(listed.sort()).toEqual([...new Set(expected)].sort());
});

test.each(Object.entries(SECTIONS))("every key under %s is in %s, or in its row of that table", (section, page) => {
  const keys = KEYS.filter((key) => isUnder(section, key));
  expect(keys.length).toBeGreaterThan(3);
  const row = proseOf("docs/service.md")
    .split("\n")
    .find((line) => line.startsWith(`| \`${section}\``));
  const named = new Set(codeSpans(`${proseOf(page)}${row}`).flatMap((code) => code.split(/\W+/)));
  expect(keys.filter((key) => !named.has(key.split(".").at(-1) ?? ""))).toEqual([]);
});
