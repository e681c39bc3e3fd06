// Checks the imports in src against layers.json: a folder imports only from those before it in `order`.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";

const { order, withoutIo, onlyImporter } = JSON.parse(readFileSync("layers.json", "utf8"));
const IO = /^node:(fs|net|tls|https?|child_process)\b/;

/** `undefined` for a file directly in src, which is an entry point of the package or a helper for every folder. */
const folderOf = (path) => /^([^/]+)\//.exec(path)?.[1];

function faultOf(path, specifier) {
  const own = folderOf(path);
  const other = specifier.startsWith(".") ? folderOf(posix.join(posix.dirname(path), specifier)) : undefined;
  if (!order.includes(own)) return `its folder is not in layers.json`;
  if (order.indexOf(other) > order.indexOf(own)) return `${other} comes after ${own}`;
  if (withoutIo.includes(own) && IO.test(specifier)) return `${own} does no I/O`;
  if ((onlyImporter[specifier] ?? own) !== own) return `only ${onlyImporter[specifier]} may`;
}

const paths = readdirSync("src", { recursive: true }).map((path) => path.replaceAll("\\", "/"));
for (const path of paths.filter((each) => each.endsWith(".ts") && folderOf(each))) {
  for (const [, specifier] of readFileSync(`src/${path}`, "utf8").matchAll(/(?:from |import\()"([^"]+)"/g)) {
    const fault = faultOf(path, specifier);
    if (!fault) continue;
    console.error(`src/${path} imports ${specifier}, but ${fault}.`);
    process.exitCode = 1;
  }
}
