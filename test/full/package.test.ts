import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { cacheFolder, installOnce } from "../../src/demo/broker/cache.js";
import { startChild } from "../support/child.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const root = fileURLToPath(new URL("../..", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "lazaret-test-"));
const repository = join(folder, "repository");
const tarball = join(folder, `${manifest.name}-${manifest.version}.tgz`);
const SOURCES = { "the tarball": tarball, "a git URL": `git+${pathToFileURL(repository)}` };

/** Each expected error fails the compilation if the package's types have decayed to `any`. */
const PROGRAM = `
import { connect, defineQueue, PermanentError } from "lazaret";
import { openOperations } from "lazaret/operations";
import { runHandler } from "lazaret/testing";

const notes = defineQueue({ name: "notes", decode: "text" });

export async function main(): Promise<string> {
  const client = await connect("amqp://localhost");
  await client.consume(notes, async ({ body }) => {
    if (body.startsWith("!")) throw new PermanentError(body);
    // @ts-expect-error The body is text.
    body.toFixed();
  });
  const operations = await openOperations({ url: "amqp://localhost" });
  // @ts-expect-error A count is a number.
  (await operations.replay({ queue: "notes.dlq", canary: true })).replayed.trim();
  // @ts-expect-error A duration needs a unit.
  await client.close({ timeout: 20 });
  return (await runHandler(notes, () => {}, { body: "hello" })).action;
}`;

/** A user's environment: without this checkout's tools on PATH, and without what a surrounding git or `npm run` sets. */
function environment(nodeFolder = dirname(process.execPath)): NodeJS.ProcessEnv {
  const inherited = Object.keys(process.env).filter((name) =>
    /^(GIT_|npm_package_|npm_config_local_prefix)/.test(name),
  );
  const path = (process.env.PATH ?? "").split(delimiter).filter((entry) => !entry.startsWith(root));
  return {
    ...process.env,
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    PATH: [nodeFolder, ...path].join(delimiter),
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  };
}

/** Gives the program's standard output, or throws with all that it printed. */
async function succeed(cwd: string, env: NodeJS.ProcessEnv, program: string, ...args: string[]): Promise<string> {
  const { stdout } = await promisify(execFile)(program, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

/** The folder of this major version's `node`: the running one, or else conda-forge's. */
async function nodeFolderOf(major: number): Promise<string> {
  if (process.versions.node.startsWith(`${major}.`)) return dirname(process.execPath);
  const from = ["--override-channels", "-c", "conda-forge", `nodejs=${major}`];
  const prefix = await installOnce(cacheFolder(), `nodejs-${major}`, async (prefix) => {
    await succeed(folder, process.env, "micromamba", "create", "-q", "-y", "-p", prefix, ...from);
  });
  return join(prefix, "bin");
}

/** Starts the installed service, which loads SQLite's addon, and fetches the console with all that its page names. */
async function expectConsole(lazaret: string, env: NodeJS.ProcessEnv): Promise<void> {
  const args = ["serve", "--port", "0", "--url", (await vhost()).url];
  const service = startChild(lazaret, args, { cwd: tempFolder(), env });
  await until(() => service.stdout.includes("\n") || service.child.exitCode !== null, "the service to start");
  const [, url] = /Listening on (\S+)/.exec(service.stdout) ?? [];
  expect(url, service.stderr).toBeDefined();
  const page = await (await fetch(`${url}/`)).text();
  const assets = [...page.matchAll(/"\.\/(assets\/[^"]+)"/g)].map(([, path]) => path);
  expect(assets).toEqual(expect.arrayContaining([expect.stringMatching(/\.js$/), expect.stringMatching(/\.css$/)]));
  for (const path of assets) {
    const reply = await fetch(`${url}/${path}`);
    expect([reply.status, (await reply.text()).length > 0], path).toEqual([200, true]);
  }
  service.child.kill("SIGTERM");
  expect((await service.done).code).toBe(0);
}

// The repository is what a fresh clone would hold if the work tree were committed: no node_modules and no dist.
beforeAll(async () => {
  const files = execFileSync("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: root });
  for (const file of String(files).split("\0")) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(repository, file));
  }
  const author = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await succeed(repository, environment(), "git", "init", "--template=");
  await succeed(repository, environment(), "git", "add", ".");
  await succeed(repository, environment(), "git", ...author, "commit", "-m", "Snapshot");
  await succeed(repository, environment(), "npm", "pack", "--pack-destination", folder);
});

afterAll(() => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));

test("publint has nothing to say about the tarball", async () => {
  const publint = join(root, "node_modules/.bin/publint");
  expect(await succeed(folder, environment(), publint, "run", tarball, "--strict")).toContain("All good");
});

describe.each([20, 24])("on Node %i", (major) => {
  let env: NodeJS.ProcessEnv;
  beforeAll(async () => {
    env = environment(await nodeFolderOf(major));
    expect(await succeed(folder, env, "node", "--version")).toMatch(new RegExp(`^v${major}\\.`));
  });

  describe.each(Object.entries(SOURCES))("%s", (_, source) => {
    test("installs in a project, which imports it, requires it and compiles against it", async () => {
      const app = tempFolder();
      writeFileSync(join(app, "package.json"), "{}");
      const types = `@types/node@${manifest.devDependencies["@types/node"]}`;
      await succeed(app, env, "npm", "install", "--engine-strict", source, types);

      for (const [type, load] of Object.entries({ module: "await import", commonjs: "require" })) {
        const script = `console.log((${load}("lazaret")).connect.name, (${load}("lazaret/testing")).runHandler.name, (${load}("lazaret/operations")).openOperations.name)`;
        expect(await succeed(app, env, "node", `--input-type=${type}`, "-e", script)).toBe(
          "connect runHandler openOperations\n",
        );
      }

      for (const file of ["app.mts", "app.cts"]) writeFileSync(join(app, file), PROGRAM);
      const strict = { strict: true, exactOptionalPropertyTypes: true, skipLibCheck: false };
      const compilerOptions = { ...strict, module: "nodenext", target: "es2022", types: ["node"], noEmit: true };
      writeFileSync(join(app, "tsconfig.json"), JSON.stringify({ compilerOptions }));
      expect(await succeed(app, env, "node", join(root, "node_modules/typescript/bin/tsc"))).toBe("");

      await expectConsole(join(app, "node_modules/.bin/lazaret"), env);

      expect(existsSync(join(app, "node_modules/@nestjs/core"))).toBe(false);
      await succeed(app, env, "npm", "install", "@nestjs/common@11", "@nestjs/core@11");
      expect(await succeed(app, env, "node", "-p", 'require("lazaret/nestjs").Consume.name')).toBe("Consume\n");
    });

    test("installs globally, and runs the demo and the console", async () => {
      const prefix = tempFolder();
      // As the README says. Given a git URL, a global install builds the package in the folder that it is still filling.
      const packed = await succeed(prefix, env, "npm", "pack", "--silent", source);
      await succeed(prefix, env, "npm", "install", "--global", "--prefix", prefix, `./${packed.trim()}`);
      const lazaret = join(prefix, "bin/lazaret");

      // A private broker takes long to boot, so only one of the four starts its own.
      const broker = source === tarball && major === 24 ? [] : ["--url", (await vhost()).url];
      const ledger = await succeed(prefix, env, lazaret, "demo", "--once", "--json", ...broker);
      expect(JSON.parse(ledger)).toMatchObject({ published: 100, balanced: true });
      await expectConsole(lazaret, env);
    });
  });
});
