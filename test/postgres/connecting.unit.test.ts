import { spawn } from "node:child_process";
import { chmodSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { openPostgres } from "../../src/archive/postgres/open.js";
import { freePorts } from "../../src/demo/broker/ports.js";
import { message, messageIds, numbered, store } from "../archive/support.js";
import { certificates } from "../support/certificates.js";
import { unpackDebian } from "../support/debian.js";
import { tempFolder } from "../support/folder.js";
import { newDatabase, ownPostgres, query } from "../support/postgres.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";

test("asking for TLS of a server that has none is explained", async () => {
  await expect(openPostgres(`${await newDatabase()}&sslmode=verify-full`)).rejects.toThrow("Turn on TLS in the server");
});

slowTest("sslmode=require checks the certificate, and the error says how to trust it", async () => {
  const postgres = await ownPostgres();
  const { ca, server } = certificates();
  // The server writes the file, since it takes only a key that it owns.
  const pem = Buffer.concat([readFileSync(server.cert), readFileSync(server.key)]).toString();
  await query(postgres.url, `copy (select string_to_table('${pem}', E'\\n')) to program 'umask 077; cat > tls.pem'`);
  for (const setting of ["ssl_cert_file = 'tls.pem'", "ssl_key_file = 'tls.pem'", "ssl = on"]) {
    await query(postgres.url, `alter system set ${setting}`);
  }
  await postgres.halt("fast");
  await postgres.start();
  await expect(openPostgres(`${postgres.url}?sslmode=require`)).rejects.toThrow(/not trusted.*sslrootcert=FILE/);
  for (const tls of [`sslmode=require&sslrootcert=${ca}`, "sslmode=no-verify"]) {
    await (await openPostgres(`${postgres.url}?${tls}`)).close();
  }
});

slowTest("PgBouncer's refusal of a search path is explained, and the advice works", { timeout: 180_000 }, async () => {
  const direct = inject("postgres");
  await query(direct, "create role pooled login password 'secret'; create schema behind authorization pooled");
  const folder = tempFolder();
  chmodSync(folder, 0o755);
  await unpackDebian(folder, async (apt) => {
    const { stdout } = await apt("apt-cache", "depends", "pgbouncer");
    return ["pgbouncer", ...(stdout.match(/lib(c-?ares|event)\S+/g) ?? [])];
  });
  const [port] = Object.values(await freePorts());
  const settings = [
    "[databases]",
    `postgres = host=127.0.0.1 port=${new URL(direct).port}`,
    "[pgbouncer]",
    "listen_addr = 127.0.0.1",
    `listen_port = ${port}`,
    "unix_socket_dir =",
    "pool_mode = session",
    "auth_type = scram-sha-256",
    "auth_file = users",
  ];
  writeFileSync(join(folder, "pgbouncer.ini"), `${settings.join("\n")}\n`);
  writeFileSync(join(folder, "users"), '"pooled" "secret"\n');
  const libraries = readdirSync(join(folder, "usr/lib")).map((name) => join(folder, "usr/lib", name));
  const pooler = spawn(join(folder, "usr/sbin/pgbouncer"), ["pgbouncer.ini"], {
    cwd: folder,
    env: { LD_LIBRARY_PATH: libraries.join(":") },
    // It refuses to run as root.
    uid: process.getuid() || 65534,
  });
  onTestFinished(() => void pooler.kill("SIGKILL"));
  let log = "";
  pooler.stderr.on("data", (chunk) => (log += chunk));
  await until(() => log.includes("process up"));

  const url = `postgres://pooled:secret@127.0.0.1:${port}/postgres`;
  await expect(openPostgres(`${url}?options=-csearch_path%3Dbehind`)).rejects.toThrow(/PgBouncer.*alter role/);
  await query(direct, "alter role pooled set search_path = behind");
  const archive = await openPostgres(url);
  onTestFinished(() => archive.close());
  await store(
    archive,
    numbered(3).map((id) => message(id)),
  );
  expect(new Set(await messageIds(archive)).size).toBe(3);
  expect(await query(direct, "select id from behind.letters")).toHaveLength(3);
  const second = await archive.exclusively("work", async () => [await archive.exclusively("work", async () => "ran")]);
  expect(second).toEqual([undefined]);
});
