import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { certificates } from "../support/certificates.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { LOGIN, mailServer } from "./mail-server.js";

slowTest("test-alert logs in over both kinds of TLS, shows no password, and picks a queue's channels", async () => {
  const { ca, server } = certificates();
  const tls = { key: readFileSync(server.key), cert: readFileSync(server.cert), authOptional: false };
  const [upgraded, implicit] = [await mailServer(tls), await mailServer({ ...tls, secure: true })];
  const channels = [
    { ...upgraded.channel, ...LOGIN, name: "starttls" },
    { ...implicit.channel, ...LOGIN, name: "implicit", tls: "implicit", queues: ["pay.*"] },
    { ...upgraded.channel, ...LOGIN, name: "wrong", password: "hunter3" },
    { ...upgraded.channel, ...LOGIN, name: "other", queues: ["mail.*"] },
  ];
  const config = join(tempFolder(), "lazaret.yaml");
  writeFileSync(config, JSON.stringify({ alerts: { channels } }));
  const args = ["test-alert", "--config", config, "--queue", "pay.dlq", "--json"];
  const { code, stdout, stderr } = await cli(args, { env: { NODE_EXTRA_CA_CERTS: ca } });
  expect(JSON.parse(stdout).channels).toMatchObject([
    { name: "starttls", resolved: true },
    { name: "implicit", resolved: true },
    { name: "wrong", firing: false, error: expect.stringMatching(/SMTP 535.*"password"/) },
  ]);
  expect(code).toBe(1);
  expect(stdout + stderr).not.toContain("hunter");
  expect([...upgraded.mails, ...implicit.mails]).toMatchObject(Array(4).fill({ secure: true, user: "lazaret" }));
});
