import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { withDatabases } from "./harness/databases.mjs";
import { step } from "./harness/processes.mjs";
import { withBroker, withFolder } from "./harness/stage.mjs";
import { figure, printHead, printRow } from "./harness/table.mjs";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const CASES = {
  "Plan of all": ["plan", {}],
  "Plan of the largest group": ["plan", { isByGroup: true }],
  "Search for a word": ["search", { text: "Needle-In-Body" }],
  "Search for a number": ["search", { text: "90210777" }],
};

/** Plans a job on 1,000,000 archived messages and searches them, once each. With `against`, that commit does too. */
export function stored({ scaled, against }) {
  const count = scaled(1_000_000);
  return withFolder((folder) => {
    const roots = against === undefined ? [ROOT] : [build(against, folder), ROOT];
    return withDatabases((databases) =>
      withBroker(async (broker) => {
        await broker.declare("orders", "quorum");
        const earlier = against === undefined ? [] : [`At ${against}, seconds`, "Times as fast"];
        printHead(`Work on ${figure(count)}`, "Messages", "Seconds", "Peak MB", "Longest stall, ms", ...earlier);
        for (const [name, lend] of Object.entries(databases)) {
          await lend((db) => measure(name, roots, { db, count, url: broker.url }));
        }
      }),
    );
  });
}

/** The earlier commit fills the archive and goes first, since it cannot open what today's code has migrated. */
async function measure(database, roots, options) {
  await step("stored", "fill", { ...options, root: roots[0] });
  const runs = Object.fromEntries(Object.keys(CASES).map((title) => [title, []]));
  for (const root of roots) {
    for (const [title, [name, more]] of Object.entries(CASES)) {
      runs[title].unshift(await step("stored", name, { ...options, ...more, root }));
    }
  }
  for (const [title, [now, before]] of Object.entries(runs)) {
    if (before && before.result !== now.result) throw new Error(`${title}: ${now.result} was ${before.result}`);
    const earlier = before ? [figure(before.ms / 1000, 2), figure(before.ms / now.ms, 1)] : [];
    const figures = [figure(now.read), figure(now.ms / 1000, 2), figure(now.peakMb), figure(now.stallMs)];
    printRow(`${database}: ${title}`, ...figures, ...earlier);
  }
}

/** Unpacks and compiles a commit, with today's dependencies. */
function build(commit, folder) {
  const tar = join(folder, "commit.tar");
  execFileSync("git", ["archive", "--output", tar, "--end-of-options", commit], { cwd: ROOT });
  execFileSync("tar", ["-xf", tar], { cwd: folder });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", "--noCheck"], { cwd: folder, stdio: "inherit" });
  return folder;
}
