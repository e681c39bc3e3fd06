import { expect, test } from "vitest";
import { MIGRATIONS } from "../../src/archive/migrations.js";
import { FORMAT_VERSION } from "../../src/message/export/line.js";
import { HEADER } from "../../src/message/headers.js";
import { codeSpans, proseOf } from "./pages.js";

test("docs/formats.md names every header that Lazaret writes", () => {
  const named = codeSpans(proseOf("docs/formats.md"));
  const names = Object.values(HEADER).map((header) => header.replace(/^lazaret-(removed-)?/, ""));
  expect(names.filter((name) => !named.includes(name))).toEqual([]);
});

test.each([
  ["Archive", Object.keys(MIGRATIONS).length],
  ["Export file", FORMAT_VERSION],
])("docs/formats.md has a row for each version of: %s", (name, latest) => {
  const rows = proseOf("docs/formats.md").matchAll(new RegExp(`^\\| \\[${name}\\]\\S+ \\| (\\d+) \\|`, "gm"));
  expect([...rows].map(([, version]) => Number(version))).toEqual(Array.from({ length: latest }, (_, at) => at + 1));
});
