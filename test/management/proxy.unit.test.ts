import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { sendTestAlert } from "../../src/alerts/send.js";
import { requestStore } from "../../src/cold-storage/store.js";
import { httpRequest } from "../../src/http.js";
import { ManagementClient } from "../../src/management/client.js";
import { managementEndpoint } from "../../src/management/endpoint.js";
import { certificates } from "../support/certificates.js";
import { until } from "../support/until.js";

afterEach(() => void vi.unstubAllEnvs());

function setProxy(variables: Record<string, string>) {
  for (const name of ["https_proxy", "http_proxy", "no_proxy"].flatMap((each) => [each, each.toUpperCase()])) {
    vi.stubEnv(name, variables[name]);
  }
}

async function listen(server): Promise<number> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return server.address().port;
}

/** Tunnels to `port` on loopback whatever it is asked for, or else answers with `status`, or else stays silent. */
async function startProxy({ port, status }: { port?: number; status?: number }) {
  const tunnels: { to: string; login: string }[] = [];
  const sockets = [];
  const server = createServer().on("connect", (request, socket) => {
    tunnels.push({ to: request.url, login: atob(request.headers["proxy-authorization"]?.slice(6) ?? "") });
    sockets.push(socket.on("error", () => {}));
    if (status) return socket.end(`HTTP/1.1 ${status} No\r\n\r\n`);
    if (!port) return socket.resume();
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(connect(port, "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  onTestFinished(() => void sockets.map((socket) => socket.destroy()));
  return { host: `127.0.0.1:${await listen(server)}`, tunnels, sockets };
}

let pems: { ca: Buffer; cert: Buffer; key: Buffer } | undefined;

async function startService() {
  if (!pems) {
    const { ca, server } = certificates();
    pems = { ca: readFileSync(ca), cert: readFileSync(server.cert), key: readFileSync(server.key) };
  }
  const server = createTlsServer(pems, async (request, response) => {
    const { url, method, headers } = request;
    const body = await text(request);
    response.setHeader("etag", "1").end(JSON.stringify({ rabbitmq_version: "4.2.5", url, method, headers, body }));
  });
  const port = await listen(server);
  return { port, url: `https://localhost:${port}`, tls: { ca: pems.ca } };
}

test.each(["HTTPS_PROXY", "https_proxy"])(
  "a cold copy goes through %s, and only the proxy sees its login",
  async (name) => {
    const { port, url, tls } = await startService();
    const proxy = await startProxy({ port });
    setProxy({ [name]: `http://me:p%40ss@${proxy.host}`, HTTP_PROXY: "not a URL", NO_PROXY: "other.test" });
    const answer = await requestStore("the bucket", `${url}/a%20b?c`, { method: "PUT", body: Buffer.from("é"), tls });
    expect(answer).toMatchObject({ status: 200, headers: { etag: "1" } });
    const seen = JSON.parse(answer.text);
    expect(seen).toMatchObject({ url: "/a%20b?c", method: "PUT", body: "é" });
    expect(seen.headers).toMatchObject({ host: `localhost:${port}`, "content-length": "2" });
    expect(seen.headers).not.toHaveProperty("proxy-authorization");
    expect(proxy.tunnels).toEqual([{ to: `localhost:${port}`, login: "me:p@ss" }]);
    await expect(requestStore("the bucket", url, {})).rejects.toThrow(/UNABLE_TO_VERIFY|SELF_SIGNED/);
    const cut = await httpRequest(url, { useProxy: true, timeoutMs: 5000, maxBytes: 0, bodyOptional: true, tls });
    expect(cut.status).toBe(200);
  },
);

test("the management API, plain HTTP and the hosts in NO_PROXY are reached directly", async () => {
  const { port, url, tls } = await startService();
  const proxy = await startProxy({ status: 403 });
  const variables = { HTTPS_PROXY: proxy.host, HTTP_PROXY: `http://${proxy.host}` };
  setProxy(variables);
  const management = new ManagementClient(managementEndpoint("amqp://localhost", url), { tls });
  expect((await management.overview()).version).toBe("4.2.5");
  const plain = await listen(createServer((_, response) => response.end("direct")));
  expect((await requestStore("the index", `http://127.0.0.1:${plain}`, {})).text).toBe("direct");
  for (const NO_PROXY of ["*", "other.test, localhost", `LOCALHOST:${port}`]) {
    setProxy({ ...variables, NO_PROXY });
    expect((await requestStore("the index", url, { tls })).status).toBe(200);
  }
  expect(proxy.tunnels).toEqual([]);
});

test("an alert names a proxy that refuses it, or that is no URL, without the proxy's password", async () => {
  const { url } = await startService();
  const proxy = await startProxy({ status: 407 });
  const channel = { name: "ops", type: "slack", url, minSeverity: "warning" };
  const options = { publicUrl: undefined, keepOpen: true, signal: new AbortController().signal };
  for (const [HTTPS_PROXY, problem] of [
    [`me:hunter2@${proxy.host}`, "cannot be reached: the proxy in HTTPS_PROXY answered HTTP 407"],
    [`http://localhost:1/hunter2@${proxy.host}`, "HTTPS_PROXY is not of the form"],
    [`ftp://me:hunter2@${proxy.host}`, "HTTPS_PROXY is not of the form"],
  ]) {
    setProxy({ HTTPS_PROXY });
    const { error } = await sendTestAlert(channel, options);
    expect(error).toContain(problem);
    expect(error).not.toContain("hunter2");
  }
  expect(proxy.tunnels).toHaveLength(1);
});

test("an abort or the deadline ends a request to a silent proxy, and its connection", async () => {
  const { url } = await startService();
  const proxy = await startProxy({});
  setProxy({ HTTPS_PROXY: proxy.host });
  const stop = new AbortController();
  const request = httpRequest(url, { useProxy: true, timeoutMs: 600_000, signal: stop.signal });
  await until(() => proxy.tunnels.length === 1);
  stop.abort(new Error("stopped"));
  await expect(request).rejects.toThrow("stopped");
  await until(() => proxy.sockets[0].readableEnded);
  await expect(httpRequest(url, { useProxy: true, timeoutMs: 100 })).rejects.toThrow(/no answer in .*HTTPS_PROXY/);
});
