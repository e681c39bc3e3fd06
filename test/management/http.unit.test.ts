import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { expect, onTestFinished, test } from "vitest";
import { httpRequest } from "../../src/http.js";

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/secret`;
}

test("stops reading a body that passes the size limit", async () => {
  const url = await serve((_, response) => response.write("endless"));
  expect(await httpRequest(url, { timeoutMs: 30_000, maxBytes: 3 })).toMatchObject({ status: 200, text: "endless" });
});

test("a body that never arrives is a failure without the URL, unless the body is optional", async () => {
  const url = await serve((_, response) => response.writeHead(202).flushHeaders());
  await expect(httpRequest(url, { timeoutMs: 500 })).rejects.toMatchObject({ message: "no answer in 500ms" });
  expect(await httpRequest(url, { timeoutMs: 500, bodyOptional: true })).toMatchObject({ status: 202, text: "" });
});

test("sends the path as written, and the body with its length", async () => {
  const url = await serve(({ url, headers }, response) => response.end(`${url} ${headers["content-length"]}`));
  const { text } = await httpRequest(url, { method: "PUT", path: "/queues/..", body: "é", timeoutMs: 30_000 });
  expect(text).toBe("/queues/.. 2");
});

test("returns a refusal that comes before the upload has been read", async () => {
  const url = await serve((_, response) => response.writeHead(413).end());
  const body = Buffer.alloc(16 * 2 ** 20);
  expect(await httpRequest(url, { method: "PUT", body, timeoutMs: 30_000 })).toMatchObject({ status: 413 });
});
