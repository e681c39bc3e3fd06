import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { gunzipSync } from "node:zlib";
import { onTestFinished } from "vitest";
import type { Archive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import type { Place } from "../../src/archive/letter.js";
import { Shipper } from "../../src/cold-storage/shipper.js";
import type { ColdStore } from "../../src/cold-storage/store.js";
import { decodeLine } from "../../src/message/export/line.js";
import { message, PLACE } from "../archive/support.js";
import { until } from "../support/until.js";

export const NEVER = new AbortController().signal;

export interface Received {
  method: string;
  path: string;
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** An HTTP server of this test's own, for the answers that a real store does not give on demand. */
export async function receiver(answer: (request: Received, response: ServerResponse) => unknown) {
  const requests: Received[] = [];
  const server = createServer(async (incoming, response) => {
    const { method = "", url: path = "", headers } = incoming;
    const request = { method, path, headers, body: Buffer.concat(await incoming.toArray()) };
    requests.push(request);
    answer(request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}

/** Archives one letter for each message id. */
export function add(archive: Archive, ids: string[], place: Place = PLACE, now?: number) {
  const messages = ids.map((id) => message(id));
  return storeLetters(archive, newDeliveryRun(place), messages, now);
}

/** Runs a shipper until `stop`, or the end of the test. */
export function ship(archive: Archive, store: ColdStore) {
  const stopping = new AbortController();
  const refused: string[] = [];
  const shipper = new Shipper(archive, store, { intervalMs: 20, onRefused: (ids) => refused.push(...ids) });
  const running = shipper.run(stopping.signal);
  const stop = () => {
    stopping.abort();
    return running;
  };
  onTestFinished(stop);
  const status = () => shipper.status();
  return {
    stop,
    status,
    refused,
    /** Waits until so many are confirmed, and none is pending. */
    shipped: (count: number) =>
      until(() => status().shipped >= count && status().lag?.pending === 0, `${count} shipped`, 90_000).catch(() => {
        throw new Error(`Not ${count} shipped: ${JSON.stringify(status())}`);
      }),
    problem: () => until(() => status().problem),
  };
}

export function linesIn(file: Buffer) {
  const lines = gunzipSync(file).toString().trimEnd().split("\n");
  return lines.map((line) => decodeLine(JSON.parse(line)));
}

export function idsIn(file: Buffer) {
  return linesIn(file).map(({ message }) => message.properties.get("messageId") as string);
}

export const HOSTILE_NAMES = [
  ...["..", ".", "../../other-bucket/x", "/", "a//b/", "a\\b", "a b+c", "%2e%2e", "q?acl#x", "a&b<c>'\"", "x\ny\u001b"],
  ...[".uploads", "orders.versions", "注文.dlq", "e\u0301\u202e", "😀", "n".repeat(255), "é".repeat(127)],
];
