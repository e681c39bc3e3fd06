import { cpSync, mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { blocksIn, ROOT, read } from "../docs/pages.js";
import { built, startNode } from "../support/child.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { vhost } from "../support/vhost.js";

const TSC = join(ROOT, "node_modules/typescript/bin/tsc");

/** Compiles the manual's example and main.ts.txt, with decorators, in a project that has the built package installed. */
async function compile(type: string): Promise<string> {
  const app = tempFolder();
  const lazaret = join(app, "node_modules/lazaret");
  mkdirSync(lazaret, { recursive: true });
  cpSync(join(ROOT, "package.json"), join(lazaret, "package.json"));
  symlinkSync(join(ROOT, "node_modules"), join(lazaret, "node_modules"));
  // The run's shared build has no declarations.
  await startNode([TSC, "--noCheck", "--outDir", join(lazaret, "dist")], { cwd: ROOT }).done;
  for (const name of ["@nestjs", "@types", "zod"]) {
    symlinkSync(join(ROOT, "node_modules", name), join(app, "node_modules", name));
  }
  const [example] = blocksIn("ts").filter(({ place }) => place.startsWith("docs/nestjs.md"));
  const strict = { strict: true, exactOptionalPropertyTypes: true, skipLibCheck: false };
  const decorators = { experimentalDecorators: true, emitDecoratorMetadata: true };
  const compilerOptions = { ...strict, ...decorators, module: "nodenext", target: "es2023", types: ["node"] };
  writeFileSync(join(app, "app.ts"), example.code);
  writeFileSync(join(app, "main.ts"), read("test/nestjs/main.ts.txt"));
  writeFileSync(join(app, "package.json"), JSON.stringify({ type }));
  writeFileSync(join(app, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  const tsc = await startNode([TSC], { cwd: app }).done;
  expect(tsc).toMatchObject({ code: 0, stdout: "" });
  return join(app, "main.js");
}

async function expectApplication(type: string): Promise<void> {
  const v = await vhost();
  await v.ch.assertQueue("invoices");
  const { code, stderr, json } = await startNode([await compile(type)], { env: { AMQP_URL: v.url } }).done;
  expect(code, stderr).toBe(0);
  expect(json).toEqual({
    health: "green",
    steps: ["pool opened, ready: false", "consumers: 1", "handled first", "pool closed, ready: false"],
    errors: [
      expect.stringContaining('PerRequest.handle, the handler of "notes", must be in a singleton'),
      expect.stringContaining('The consumer of "notes": concurrency'),
      expect.stringContaining("imported more than once"),
      expect.stringContaining('needs the option "url"'),
    ],
  });
  const bodies = async (queue: string) => (await v.drain(queue)).map(({ content }) => String(content));
  expect(await bodies("invoices")).toEqual(['{"order":1}']);
  expect(await bodies("orders.dlq")).toEqual(['{"id":2,"cents":-1}']);
  expect(await bodies("notes")).toEqual(["from the handler", "last"]);
}

test("a CommonJS Nest application consumes and shuts down in order", () => expectApplication("commonjs"));
slowTest("an ESM Nest application consumes and shuts down in order", () => expectApplication("module"));

test("only lazaret/nestjs loads Nest", async () => {
  const loadsNest = async (entry: string) => {
    const script = 'require(process.argv[1]); Object.keys(require.cache).some((path) => path.includes("@nestjs"))';
    return (await startNode(["-p", script, built(entry)]).done).json;
  };
  expect([await loadsNest("index.js"), await loadsNest("nestjs.js")]).toEqual([false, true]);
});
