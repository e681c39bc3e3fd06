import { spawn } from "node:child_process";
import { join } from "node:path";
import { inject, onTestFinished } from "vitest";

export interface ChildOptions {
  env?: Record<string, string | undefined>;
  /** Standard input, which is closed after it. */
  input?: string | Buffer;
  /** Leaves standard input open, for an answer that the test gives later. */
  keepsInputOpen?: boolean;
  cwd?: string;
}

/** The path of a file in this run's compiled src, such as `built("index.js")`. */
export function built(file = "") {
  return join(inject("dist"), file);
}

/** Starts a program, and kills it if it outlives the test. `stdout` and `stderr` grow as it prints. */
export function startChild(program: string, args: string[], { env, input, keepsInputOpen, cwd }: ChildOptions = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, NO_COLOR: "1", FORCE_COLOR: undefined, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      output[stream] += text;
    });
  }
  // A program may exit without reading its input.
  child.stdin.on("error", () => {});
  if (!keepsInputOpen) child.stdin.end(input);
  onTestFinished(() => void child.kill("SIGKILL"));

  const ended = new Promise<{ code: number | null; signal: NodeJS.Signals | null }>((resolve, reject) => {
    child.once("error", reject).once("close", (code, signal) => resolve({ code, signal }));
  });
  /** Resolves when it has ended. `json` is its standard output parsed, or undefined if that is not JSON. */
  const done = ended.then((end) => ({ ...end, ...output, json: parsed(output.stdout) }));
  return Object.assign(output, { child, done });
}

/** `startChild` for Node: a script's path and its arguments. */
export function startNode(args: string[], options?: ChildOptions) {
  return startChild(process.execPath, args, options);
}

function parsed(text: string) {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
