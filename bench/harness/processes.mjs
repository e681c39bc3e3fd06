// Every measured run has a process of its own, so that its CPU time and peak memory are its own.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("../..", import.meta.url));
const { AMQP_URL: _url, LAZARET_MANAGEMENT_URL: _management, LAZARET_DB: _db, ...env } = process.env;

/** Runs Node in the project's folder. Gives its output, its time from start to exit, and its usage. */
export async function node(...args) {
  const start = performance.now();
  const child = spawn(process.execPath, ["--import", "./bench/harness/usage.mjs", ...args], {
    ...{ cwd: ROOT, env },
    stdio: ["ignore", "pipe", "pipe", "pipe"],
  });
  const [[code], stdout, stderr, usage] = await Promise.all([once(child, "exit"), ...child.stdio.slice(1).map(text)]);
  if (code !== 0) throw new Error(`${args.slice(0, 3).join(" ")} ended with ${code}:\n${stdout.slice(-2000)}${stderr}`);
  return { stdout, ms: performance.now() - start, ...JSON.parse(usage) };
}

/** What the step returns, over the figures of its whole process. */
export async function step(file, name, argument) {
  const { stdout, ...whole } = await node("bench/harness/step.mjs", file, name, JSON.stringify(argument));
  return { ...whole, ...JSON.parse(stdout) };
}

/** Runs a command, and fails unless its JSON has the `expected` counts. */
export async function lazaret(broker, args, expected) {
  const addresses = ["--url", broker.url, "--management-url", broker.managementUrl];
  const { stdout, ...figures } = await node("dist/cli/main.js", ...args, ...addresses, "--json");
  const report = JSON.parse(stdout);
  for (const [key, count] of Object.entries(expected)) {
    if (report[key] !== count) throw new Error(`lazaret ${args[0]}: ${key} is ${report[key]}, not ${count}`);
  }
  return figures;
}
