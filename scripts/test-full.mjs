// Runs every suite: the broker tests on each supported RabbitMQ line, then the slow ones. Arguments go to vitest.
// LAZARET_TEST_BROKER_HOME adds installed brokers to those lines. Separate several folders as in PATH.
import { spawnSync } from "node:child_process";
import { delimiter } from "node:path";

const VERSIONS = ["3.10.8", "3.13.7", "4.2.5"];
const HOMES = (process.env.LAZARET_TEST_BROKER_HOME ?? "").split(delimiter).filter(Boolean);

const runs = [
  { title: "without a broker", project: "unit" },
  { title: "on PostgreSQL", project: "*-postgres" },
  ...VERSIONS.map((version) => ({
    title: `on RabbitMQ ${version}`,
    project: "broker",
    env: { LAZARET_TEST_BROKER_VERSION: version, LAZARET_TEST_BROKER_HOME: "" },
  })),
  ...HOMES.map((home) => ({
    title: `on the RabbitMQ in ${home}`,
    project: "broker",
    env: { LAZARET_TEST_BROKER_HOME: home },
  })),
  { title: "in test/full", project: "full" },
];

const failed = [];
for (const { title, project, env } of runs) {
  console.log(`\nTests ${title}`);
  const args = ["node_modules/vitest/vitest.mjs", "run", "--project", project, "--passWithNoTests"];
  const { status } = spawnSync(process.execPath, [...args, ...process.argv.slice(2)], {
    stdio: "inherit",
    env: { ...process.env, LAZARET_TEST_BROKER_HOME: HOMES[0] ?? "", ...env, LAZARET_TEST_FULL: "1" },
  });
  if (status !== 0) failed.push(title);
}
for (const title of failed) console.error(`Failed: tests ${title}`);
process.exitCode = failed.length > 0 ? 1 : 0;
