import { execFile } from "node:child_process";
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { cacheFolder, findCached, installOnce } from "../../src/demo/broker/cache.js";
import { freePorts } from "../../src/demo/broker/ports.js";
import { baseNode, buildWithoutEngine, CHECKOUT } from "../production/image.js";
import { shellBlocks } from "../production/manual.js";
import { caller } from "../server/service.js";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { fill, ids } from "../support/client.js";
import { tempFolder } from "../support/folder.js";
import { ownPostgres, query } from "../support/postgres.js";
import { findOrInstall } from "../support/postgres-install.mjs";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const run = promisify(execFile);

/** The bin folder of a package from conda-forge. */
async function condaBin(spec: string) {
  const from = ["--override-channels", "-c", "conda-forge", spec];
  const create = async (prefix: string) =>
    void (await run("micromamba", ["create", "-q", "-y", "-p", prefix, ...from]));
  return join(await installOnce(cacheFolder(), spec.replace("=", "-"), create), "bin");
}

/** A copy of the compose file, and the two steps of the manual that need no engine. */
async function project() {
  const cwd = tempFolder();
  for (const name of ["compose.yaml", "Dockerfile", "examples/compose"]) {
    cpSync(join(CHECKOUT, name), join(cwd, name), { recursive: true });
  }
  const compose = join(await condaBin("docker-compose=5"), "docker-compose");
  const options = { cwd, env: { PATH: process.env.PATH, HOME: cwd } };
  return {
    makeSecrets: () =>
      run("sh", ["-ec", shellBlocks("Running in production")[0].replace(/^docker .*$/gm, "")], options),
    resolve: async () => JSON.parse((await run(compose, ["config", "--format", "json"], options)).stdout).services,
  };
}

test("the compose file needs its secrets, hands each to both sides, and publishes on loopback only", async () => {
  const { makeSecrets, resolve } = await project();
  await expect(resolve()).rejects.toThrow(/openssl rand/);
  await makeSecrets();
  const { rabbitmq, postgres, lazaret } = await resolve();

  const loginOf = (url: string) => [new URL(url).hostname, new URL(url).username, new URL(url).password];
  const { RABBITMQ_DEFAULT_USER, RABBITMQ_DEFAULT_PASS } = rabbitmq.environment;
  const { POSTGRES_USER, POSTGRES_PASSWORD } = postgres.environment;
  expect(loginOf(lazaret.environment.AMQP_URL)).toEqual(["rabbitmq", RABBITMQ_DEFAULT_USER, RABBITMQ_DEFAULT_PASS]);
  expect(loginOf(lazaret.environment.LAZARET_DB)).toEqual(["postgres", POSTGRES_USER, POSTGRES_PASSWORD]);
  const ports = [rabbitmq, postgres, lazaret].flatMap(({ ports = [] }) => ports);
  expect(ports.map(({ host_ip, published }) => `${host_ip}:${published}`)).toEqual(
    [5672, 15672, 8672].map((port) => `127.0.0.1:${port}`),
  );
});

test("what the Dockerfile's steps make serves and archives, on SQLite and with the compose file's settings", async () => {
  const { makeSecrets, resolve } = await project();
  await makeSecrets();
  const { environment, volumes } = (await resolve()).lazaret;
  const mounted = join(
    volumes.find(({ target }) => target === dirname(environment.LAZARET_CONFIG)).source,
    basename(environment.LAZARET_CONFIG),
  );
  writeFileSync(mounted, readFileSync(mounted, "utf8").replace("archive: []", "archive: [orders.dlq]"));
  const image = await buildWithoutEngine(tempFolder(), await condaBin(`nodejs=${baseNode()}`));

  for (const db of [image.env.LAZARET_DB, (await ownPostgres()).url]) {
    const v = await vhost();
    await v.ch.assertQueue("orders.dlq");
    await fill(v, "orders.dlq", ids(3));
    // Only addresses differ from the container's, and it listens on loopback.
    const port = String((await freePorts()).http);
    const env = {
      ...{ ...image.env, ...environment, LAZARET_CONFIG: mounted },
      ...{ AMQP_URL: v.url, LAZARET_MANAGEMENT_URL: v.managementUrl, LAZARET_DB: db },
      LAZARET_HEALTH_URL: image.env.LAZARET_HEALTH_URL.replace("8672", port),
    };
    const start = ([program, ...args]: string[]) => startChild(program, args, { cwd: image.cwd, env });
    const healthCode = async () => (await start(image.healthcheck).done).code;
    expect(await healthCode()).toBe(1);

    const service = start([...image.entrypoint, ...image.command, "--host", "127.0.0.1", "--port", port]);
    await until(() => service.stdout.includes("\n") || service.child.exitCode !== null, "the service to start");
    expect(await healthCode(), service.stderr).toBe(0);
    const api = caller(`http://127.0.0.1:${port}`, environment.LAZARET_TOKEN);
    await until(() => api.get("/readyz"));
    await until(async () => (await v.depth("orders.dlq")) === 0);
    await until(async () => (await api.get("/api/messages", { queue: "orders.dlq" })).messages.length === 3);
    expect(await api.get("/")).toContain("assets/");
    for (const host of ["localhost:8672", "lazaret:8672"]) {
      expect((await api.call("GET", "/metrics", undefined, { host })).status, host).toBe(200);
    }
    const peek = await start([...image.entrypoint, "peek", "orders.dlq", "--archived", "--json"]).done;
    expect(peek.json?.messages, peek.stderr).toHaveLength(3);
    service.child.kill("SIGTERM");
    expect((await service.done).code).toBe(0);
  }
});

test("the manual's pg_dump and pg_restore bring an archive back to where it was", async () => {
  const [v, server, cwd] = [await vhost(), await ownPostgres(), tempFolder()];
  await query(server.url, "create database lazaret");
  const db = Object.assign(new URL(server.url), { pathname: "lazaret" });
  const tools = await findOrInstall({ cacheFolder, findCached, installOnce });
  const login = { PGHOST: db.hostname, PGPORT: db.port, PGPASSWORD: db.password };
  const env = { ...tools.env, ...login, PATH: `${tools.bin}:/usr/bin:/bin` };
  const [dump, restore] = shellBlocks("PostgreSQL").map(
    (block) => () => run("sh", ["-ec", block.replace("docker compose exec -T postgres ", "")], { cwd, env }),
  );
  const lazaret = (...args: string[]) => cli([...args, "--db", db.href, "--json"], v);
  async function archive(id: string) {
    await fill(v, "orders.dlq", [id]);
    expect((await lazaret("archive", "orders.dlq")).json.archived).toBe(1);
  }

  await v.ch.assertQueue("orders.dlq");
  await archive("before");
  await dump();
  await archive("lost to the restore");
  await restore();
  await archive("after");
  const rows = await query(db.href, "select message_id from letters order by id");
  expect(rows.map((row) => row.message_id)).toEqual(["before", "after"]);
});
