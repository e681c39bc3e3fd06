import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect, type GetMessage, type Options } from "amqplib";
import { afterAll, beforeAll } from "vitest";
import { parked } from "../server/letters.js";
import { caller, TOKENS } from "../server/service.js";
import { sharedBroker } from "../support/broker.js";
import { built } from "../support/child.js";
import { until } from "../support/until.js";

export const DLQ = "orders.dlq";

/** Where dead letters are kept: in a queue that the service only watches, or in the archive that it drains one into. */
export type Store = "queue" | "archive";
export type Shop = Awaited<ReturnType<ReturnType<typeof sharedShops>>>;
export type DeadLetter = Options.Publish & { body?: object };

/** A message that a Lazaret consumer of "orders" gave up on. */
export function deadLetter(messageId: string | undefined, error: string, headers = {}, body = {}): DeadLetter {
  return { messageId, body, headers: parked(error, headers) };
}

export function idsOf(messages: GetMessage[]): string[] {
  return messages.map(({ properties }) => properties.messageId);
}

/**
 * Runs one `lazaret serve` for a whole test file, over one vhost for each store. In both, the queue "orders"
 * dead-letters to `DLQ`. The function that it gives empties a store and fills it, so tests must not run concurrently.
 */
export function sharedShops() {
  const cleanups: (() => unknown)[] = [];
  let running: Awaited<ReturnType<typeof start>>;
  beforeAll(async () => {
    running = await start((cleanup) => cleanups.unshift(cleanup));
  });
  afterAll(async () => {
    for (const cleanup of cleanups) await cleanup();
  });

  return async (store: Store, letters: DeadLetter[]) => {
    const { api, address, db, folder, vhosts } = running;
    const { name, url, connection, managementUrl } = vhosts[store];
    const place = { vhost: name, queue: DLQ };
    // Closing the last test's channel ends its consumers.
    await vhosts[store].ch.close();
    const ch = await connection.createConfirmChannel();
    vhosts[store].ch = ch;

    async function drain(queue: string) {
      const messages: GetMessage[] = [];
      for (;;) {
        const message = await ch.get(queue, { noAck: true });
        if (!message) return messages;
        messages.push(message);
      }
    }
    async function openIds(): Promise<string[]> {
      const { messages } = await api.get("/api/messages", { ...place, order: "oldest" });
      return messages.map(({ messageId }) => messageId);
    }

    for (const queue of ["orders", DLQ]) await ch.purgeQueue(queue);
    if (store === "archive") await api.post("/api/discards", { ...place, selection: { all: true } });
    for (const { body = {}, ...options } of letters) ch.sendToQueue(DLQ, Buffer.from(JSON.stringify(body)), options);
    await ch.waitForConfirms();
    if (store === "archive") await until(async () => (await openIds()).length === letters.length, "the archiver");

    return {
      api,
      db,
      place,
      ch,
      drain,
      /** The options that point the CLI at this vhost. */
      access: { url, managementUrl, cwd: folder },
      /** The same for the service. The command also needs `--vhost`. */
      remote: { env: { LAZARET_SERVER: address, LAZARET_TOKEN: TOKENS.operator }, cwd: folder },
      /** The ids that have reached "orders" and those that are still dead letters. It empties the queues that it reads. */
      outcome: async () => ({
        sent: idsOf(await drain("orders")),
        left: store === "archive" ? await openIds() : idsOf(await drain(DLQ)),
      }),
    };
  };
}

// The helpers in test/support clean up when a test ends, so they cannot make what a whole file shares.
async function start(defer: (cleanup: () => unknown) => void) {
  const folder = mkdtempSync(join(tmpdir(), "lazaret-test-"));
  defer(() => rmSync(folder, { recursive: true, force: true }));
  const vhosts = { queue: await newVhost(defer), archive: await newVhost(defer) };
  const { url, managementUrl } = vhosts.queue;
  const db = join(folder, "lazaret.db");
  const config = join(folder, "lazaret.yaml");
  const covered = [
    { name: vhosts.queue.name, watch: [DLQ] },
    { name: vhosts.archive.name, archive: [DLQ] },
  ];
  writeFileSync(config, JSON.stringify({ url, managementUrl, db, vhosts: covered }));

  const child = spawn(process.execPath, [built("cli/main.js"), "serve", "--port", "0", "--config", config], {
    env: { ...process.env, NO_COLOR: "1", LAZARET_TOKEN: TOKENS.operator },
  });
  const closed = once(child, "close");
  defer(() => child.kill("SIGKILL") && closed);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
  const [, address] = await until(() => /Listening on (\S+)\n/.exec(output)).catch((cause) => {
    throw new Error(`The service did not start: ${output}`, { cause });
  });
  return { api: caller(address, TOKENS.operator), address, db, folder, vhosts };
}

async function newVhost(defer: (cleanup: () => unknown) => void) {
  const { url: brokerUrl, managementUrl } = sharedBroker();
  const { username, password } = new URL(brokerUrl);
  async function manage(method: string, path: string, body = {}) {
    const authorization = `Basic ${btoa(`${username}:${password}`)}`;
    const headers = { authorization, "content-type": "application/json", connection: "close" };
    const response = await fetch(`${managementUrl}/api/${path}`, { method, headers, body: JSON.stringify(body) });
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
  }
  const name = `test-${randomUUID().slice(0, 8)}`;
  await manage("PUT", `vhosts/${name}`);
  defer(() => manage("DELETE", `vhosts/${name}`));
  await manage("PUT", `permissions/${name}/${username}`, { configure: ".*", write: ".*", read: ".*" });

  const url = `${brokerUrl}/${name}`;
  const connection = await connect(url, { noDelay: true });
  defer(() => connection.close());
  const ch = await connection.createConfirmChannel();
  await ch.assertQueue(DLQ);
  await ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: DLQ });
  return { name, url, managementUrl, connection, ch };
}
