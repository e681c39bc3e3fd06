import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { defineConfig } from "vitest/config";

// No test may reach a broker or a database that it did not start.
delete process.env.AMQP_URL;
delete process.env.LAZARET_MANAGEMENT_URL;
delete process.env.LAZARET_DB;

// Nor may its requests to loopback go to this machine's proxy. Downloads of test servers still can.
const noProxy = [process.env.no_proxy || process.env.NO_PROXY || [], "localhost", "127.0.0.1", "[::1]"].flat();
process.env.no_proxy = process.env.NO_PROXY = noProxy[0] === "*" ? "*" : noProxy.join(",");

// Nor may it touch the user's kept files.
const state = mkdtempSync(join(tmpdir(), "lazaret-state-"));
process.env.XDG_STATE_HOME = state;
process.once("exit", () => rmSync(state, { recursive: true, force: true }));

const UNIT = "test/**/*.unit.test.ts";
const globalSetup = ["test/support/global-setup.ts"];
const postgresSetup = ["test/support/postgres-setup.ts"];

/** The conformance suite: these run on SQLite like any other test, and once more on PostgreSQL. */
const ON_BOTH = {
  unit: [
    "test/archive/{attempts,ingest,search,store}.unit.test.ts",
    "test/alerts/{outbox,samples,snooze}.unit.test.ts",
    "test/server/{access,messages,versions}.unit.test.ts",
    "test/server/sso.unit.test.ts",
    "test/cold/{s3,search}.unit.test.ts",
    "test/rules/assign.unit.test.ts",
    "test/teams/scope.unit.test.ts",
    "test/approvals/*.unit.test.ts",
  ],
  broker: [
    "test/jobs/{bulk-plan,jobs}.test.ts",
    "test/approvals/replay.test.ts",
    ...(process.env.LAZARET_TEST_FULL ? ["test/rules/rules.test.ts"] : []),
    ...(process.env.LAZARET_TEST_FULL
      ? [
          "test/archive/attempts.test.ts",
          "test/console/*.test.ts",
          "test/full/console.test.ts",
          "test/server/rules.test.ts",
        ]
      : []),
  ],
};
const POSTGRES_ONLY = { unit: "test/postgres/*.unit.test.ts", all: "test/postgres/*.test.ts" };

export default defineConfig({
  test: {
    // Tests mostly wait on the broker, so this may exceed the number of cores.
    maxWorkers: 3,
    testTimeout: 60_000,
    hookTimeout: 120_000,
    reporters: ["default", "./test/support/count-reporter.ts"],
    projects: [
      { extends: true, test: { name: "unit", include: [UNIT], exclude: [POSTGRES_ONLY.all] } },
      {
        extends: true,
        test: {
          name: "broker",
          include: ["test/**/*.test.ts"],
          exclude: [UNIT, POSTGRES_ONLY.all, "test/full/**"],
          globalSetup,
        },
      },
      {
        extends: true,
        test: { name: "unit-postgres", include: [...ON_BOTH.unit, POSTGRES_ONLY.unit], globalSetup: postgresSetup },
      },
      {
        extends: true,
        test: {
          name: "broker-postgres",
          include: [...ON_BOTH.broker, POSTGRES_ONLY.all],
          exclude: [UNIT],
          globalSetup: [...globalSetup, ...postgresSetup],
        },
      },
      ...(process.env.LAZARET_TEST_FULL
        ? [
            {
              test: {
                name: "full",
                include: ["test/full/**/*.test.ts"],
                testTimeout: 600_000,
                hookTimeout: 600_000,
                globalSetup,
              },
            },
          ]
        : []),
    ],
  },
});
