import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { firstColumn, PAGES, proseOf, ROOT, read } from "./pages.js";

/** The anchors that GitHub gives a page's headings. */
function anchorsOf(page: string): string[] {
  return [...proseOf(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

/** A page's relative links, with their paths from the root. */
function linksOf(page: string): { path: string; anchor: string | undefined }[] {
  const links = proseOf(page).matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g);
  return [...links].map(([, path, anchor]) => ({ path: path ? join(dirname(page), path) : page, anchor }));
}

test.each(PAGES)("the links and anchors in %s resolve", (page) => {
  const broken = linksOf(page).filter(
    ({ path, anchor }) => !existsSync(join(ROOT, path)) || (anchor !== undefined && !anchorsOf(path).includes(anchor)),
  );
  expect(broken).toEqual([]);
});

test("the README leads to every page", () => {
  const linked = linksOf("README.md").map(({ path }) => path);
  expect(PAGES.filter((page) => !linked.includes(page))).toEqual(["README.md"]);
});

test("docs/architecture.md has every folder of src, in the order that the linter enforces", () => {
  const layers = JSON.parse(read("layers.json")).order.map((name) => `src/${name}`);
  expect(firstColumn("docs/architecture.md", "Layers")).toEqual([...layers, "web"]);

  const folders = readdirSync(join(ROOT, "src"), { withFileTypes: true }).filter((entry) => entry.isDirectory());
  expect(folders.map(({ name }) => `src/${name}`).sort()).toEqual(layers.sort());
});
