import { execFile } from "node:child_process";
import { copyFile, mkdir, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import type { TestProject } from "vitest/node";
import { startChosenBroker } from "./chosen-broker.js";
import { oncePerRun } from "./once-per-run.js";

declare module "vitest" {
  interface ProvidedContext {
    broker: { url: string; managementUrl: string; version: string };
    dist: string;
  }
}

export default async function setup(project: TestProject) {
  const { value, release } = await oncePerRun("broker", () => start(project.config.root));
  const { url, managementUrl, version } = value.broker;
  project.provide("broker", { url, managementUrl, version });
  project.provide("dist", value.dist);
  return release;
}

/** Starts the shared broker and compiles src and web into a folder of this run's own, so that runs can overlap. */
async function start(root: string) {
  const cache = join(root, "node_modules/.cache");
  await mkdir(cache, { recursive: true });
  const folder = await mkdtemp(join(cache, "lazaret-test-"));
  const dist = join(folder, "dist");
  await copyFile(join(root, "package.json"), join(folder, "package.json"));

  const tsc = [join(root, "node_modules/typescript/bin/tsc"), "--noCheck", "--declaration", "false", "--outDir", dist];
  const vite = [join(root, "node_modules/vite/bin/vite.js"), "build", "web", "--outDir", join(dist, "web")];
  const build = (args: string[]) =>
    promisify(execFile)(process.execPath, args, { cwd: root, env: { ...process.env, NODE_ENV: "production" } }).catch(
      (error) => console.error(error.stdout || error),
    );
  const [broker] = await Promise.all([
    startChosenBroker({ progress: console.error }),
    // tsc emits what it can. A file that does not compile fails only the tests that load it.
    build(tsc),
    build(vite),
  ]);
  async function stop() {
    await broker.stop();
    await rm(folder, { recursive: true, force: true });
  }
  return { broker, dist, stop };
}
