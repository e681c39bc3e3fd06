import { once } from "node:events";
import { request } from "node:http";
import { createServer } from "node:net";
import { onTestFinished } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { configSchema } from "../../src/server/config/config.js";
import { startService } from "../../src/server/service.js";
import { newDatabase } from "../support/postgres.js";

export const TOKENS = { operator: "operator-0123456789abcdef", viewer: "viewer-0123456789abcdef" };

/** The URL of a broker that is down: a port of this test's own, which hangs up. */
export async function brokerThatIsDown() {
  const server = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close());
  return `amqp://ops:hunter2@127.0.0.1:${server.address().port}/shop`;
}

/** Calls the API at `url`. It uses node:http, since fetch does not let a caller set Host. */
export function caller(url, token?) {
  const call = (method, path, body?, headers = {}) =>
    new Promise((resolve, reject) => {
      const given = {
        ...(token && { authorization: `Bearer ${token}` }),
        ...(body !== undefined && { "content-type": "application/json" }),
        ...headers,
      };
      request(url + path, { method, headers: given, agent: false }, (response) => {
        response.toArray().then((chunks) => {
          const text = Buffer.concat(chunks).toString();
          const json = response.headers["content-type"]?.startsWith("application/json") ? JSON.parse(text) : undefined;
          resolve({ status: response.statusCode, headers: response.headers, text, json });
        }, reject);
      })
        .on("error", reject)
        .end(body === undefined ? undefined : JSON.stringify(body));
    });
  const ok = async (answer) => {
    const { status, json, text } = await answer;
    if (status >= 300) throw new Error(`${status} ${text}`);
    return json ?? text;
  };
  return {
    call,
    /** These give the body, and throw unless the status is 2xx. */
    get: (path, query?) => ok(call("GET", query ? `${path}?${new URLSearchParams(query)}` : path)),
    post: (path, body?) => ok(call("POST", path, body)),
  };
}

/** A service in this process. `letters` are in its archive already, as those of "orders.dlq" in vhost "shop". */
export async function service({ letters = [], ...settings } = {}, options = {}) {
  const db = settings.db ?? (await newDatabase());
  if (letters.length > 0) {
    const archive = await openArchive(db);
    await storeLetters(
      archive,
      newDeliveryRun({ vhost: "shop", queue: "orders.dlq" }),
      letters.map((letter) => ({ ...letter, redelivered: false })),
    );
    await archive.close();
  }
  const tokens = Object.entries(TOKENS).map(([role, token]) => ({ name: `the-${role}`, role, token }));
  const url = settings.url ?? (await brokerThatIsDown());
  const config = configSchema.parse({
    url,
    port: 0,
    db,
    tokens,
    logLevel: "debug",
    pollInterval: "200ms",
    ...settings,
  });
  const log: string[] = [];
  const started = await startService(config, { log: { write: (line) => log.push(line) }, ...options });
  onTestFinished(started.close);
  return {
    ...started,
    db,
    log,
    nobody: caller(started.url),
    operator: caller(started.url, TOKENS.operator),
    viewer: caller(started.url, TOKENS.viewer),
  };
}
