import { existsSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { connect } from "amqplib";
import { expect, test } from "vitest";
import { ownBroker } from "../support/broker.js";
import { certificates } from "../support/certificates.js";
import { built, startNode } from "../support/child.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const SLOW = { timeout: 240_000 };
const linux = process.platform === "linux";

/** Processes that work in this folder, as the broker's all do. */
function processesIn(folder: string) {
  return readdirSync("/proc").filter((pid) => linkOf(`/proc/${pid}/cwd`).startsWith(folder));
}

function linkOf(path: string) {
  try {
    return readlinkSync(path);
  } catch {
    return "";
  }
}

/** The local addresses on which these processes listen, in the kernel's hexadecimal. */
function listeningAddresses(pids: string[]) {
  const sockets = pids.flatMap((pid) => readdirSync(`/proc/${pid}/fd`).map((fd) => linkOf(`/proc/${pid}/fd/${fd}`)));
  return ["/proc/net/tcp", "/proc/net/tcp6"]
    .filter(existsSync)
    .flatMap((table) => readFileSync(table, "utf8").trim().split("\n"))
    .map((row) => row.trim().split(/\s+/))
    .filter((row) => row[3] === "0A" && sockets.includes(`socket:[${row[9]}]`))
    .map((row) => row[1].split(":")[0]);
}

slowTest(
  "a private broker serves TLS on loopback, keeps its data through kill -9 and leaves nothing",
  SLOW,
  async () => {
    const { ca, server, client } = certificates();
    const tls = { ca, ...server, requireClientCertificate: true };
    const broker = await ownBroker({ tls, config: ["cluster_name = configured"] });
    const v = await vhost(broker);
    expect(await v.api("GET", "/cluster-name")).toEqual({ name: "configured" });

    const trust = { ca: [readFileSync(ca)] };
    await expect(connect(`${broker.tls?.url}`, trust)).rejects.toThrow();
    const identity = { cert: readFileSync(client.cert), key: readFileSync(client.key) };
    await (await connect(`${broker.tls?.url}`, { ...trust, ...identity })).close();

    if (linux) {
      const addresses = listeningAddresses(processesIn(broker.folder));
      expect(addresses.length).toBeGreaterThanOrEqual(6);
      expect(addresses.filter((address) => !/^(0100007F|0{24}01000000)$/.test(address))).toEqual([]);
    }

    await v.ch.assertQueue("orders", { durable: true });
    // 3.x confirms a declaration before its metadata is on disk.
    await broker.ctl("eval", "catch mnesia:sync_log().");
    v.ch.sendToQueue("orders", Buffer.from("kept"), { persistent: true });
    await v.ch.waitForConfirms();
    await broker.kill();
    await expect(connect(broker.url)).rejects.toThrow(/ECONNREFUSED/);
    await broker.restart();
    await until(async () => (await v.depth("orders")) === 1, "the message to be back");
    expect(await broker.ctl("list_vhosts")).toContain(v.name);

    await broker.stop();
    expect(existsSync(broker.folder)).toBe(false);
    if (linux) await until(() => processesIn(broker.folder).length === 0, "its processes to end");
  },
);

slowTest("a broker does not outlive a parent that is killed with -9", SLOW, async () => {
  const script = `
    const { startBroker } = await import("${pathToFileURL(built("demo/broker/broker.js"))}");
    console.log(JSON.stringify(await startBroker()));`;
  const parent = startNode(["--input-type=module", "-e", script]);
  const { folder, url } = await until(() => JSON.parse(parent.stdout), "the broker to start", 180_000);
  expect(existsSync(folder)).toBe(true);

  parent.child.kill("SIGKILL");
  await until(() => !existsSync(folder), "its folder to go");
  if (linux) await until(() => processesIn(folder).length === 0, "its processes to end");
  await expect(connect(url)).rejects.toThrow();
});

test("a broker that cannot boot says why", SLOW, async () => {
  await expect(ownBroker({ config: ["no_such_setting = 1"] })).rejects.toThrow(
    /stopped while starting.*no_such_setting/s,
  );
});

test("a version that is not exact is refused", async () => {
  await expect(ownBroker({ version: "latest" })).rejects.toMatchObject({ code: "INVALID_INPUT" });
});

test("a folder that holds no RabbitMQ is refused", async () => {
  await expect(ownBroker({ home: import.meta.dirname })).rejects.toThrow(/has no sbin\/rabbitmq-server/);
});
