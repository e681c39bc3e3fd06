import { expect, test } from "vitest";
import { channelError, QueueUnavailable } from "../../src/amqp/broker-error.js";
import { parseNodes } from "../../src/amqp/nodes.js";
import { serviceConfig } from "../../src/cli/service-config.js";
import { clusterEndpoint } from "../../src/management/endpoint.js";
import { configSchema } from "../../src/server/config/config.js";
import { vhostsOf } from "../../src/server/config/vhosts.js";

const ONE = "amqp://ops:hunter2@one/shop";
const TWO = "amqp://ops:hunter2@two:5672/shop?heartbeat=5";

function refusalOf(read: () => unknown) {
  try {
    read();
  } catch (error) {
    expect(error.code).toBe("INVALID_INPUT");
    return error.message;
  }
  throw new Error("It was accepted.");
}

test("a comma separates URLs only before a scheme", () => {
  expect(parseNodes(`${ONE} , ${TWO},${ONE}`)).toEqual({ url: ONE, fallbackUrls: [TWO, ONE] });
  for (const url of ["amqp://ops:a,amqp:b@one/shop", "amqp://ops:x@one/a,b", "amqp://ops:x@[::1]:5672/me@work"]) {
    expect(parseNodes(url)).toEqual({ url, fallbackUrls: [] });
  }
});

test.each([
  [`${ONE},amqp://ops:hunter2@two/billing`, /different vhosts/],
  [`${ONE},amqps://ops:hunter2@two/shop`, /same scheme/],
  [`${ONE} ${TWO}`, /commas between/],
  [`${ONE};${TWO}`, /commas between/],
  [`${ONE},ops:hunter2@two/shop`, /commas between/],
  [`${ONE},ampq://ops:hunter2@two/shop`, /commas between/],
  ["amqp://ops:hunter2@one,two/shop", /commas between/],
  [`${ONE},amqp://ops:hunter2/x@two/shop`, /must look like/],
])("%s is refused without its password", (text, advice) => {
  const message = refusalOf(() => parseNodes(text));
  expect(message).toMatch(advice);
  expect(message).not.toContain("hunter2");
});

test("management URLs are guessed for each node, or given as a list", () => {
  const nodesOf = (given?: string) =>
    clusterEndpoint([ONE, TWO], given).nodes.map(({ url, username, vhost }) => `${url} ${username} ${vhost}`);
  expect(nodesOf()).toEqual(["http://one:15672/api/ ops shop", "http://two:15672/api/ ops shop"]);
  expect(nodesOf("https://a/mq, https://ann:x@b")).toEqual(["https://a/mq/api/ ops shop", "https://b/api/ ann shop"]);
  for (const separator of [" ", ";", ",htp://"]) {
    const message = refusalOf(() => nodesOf(`http://ann:hunter2@a/${separator}http://ann:hunter2@b/`));
    expect(message).toMatch(/commas between/);
    expect(message).not.toContain("hunter2");
  }
});

test("the service keeps every node, for each vhost, from a YAML list or from --url", () => {
  const brokersOf = (config) =>
    vhostsOf(config, undefined, new AbortController().signal).map(({ broker }) => [broker.url, ...broker.fallbackUrls]);
  expect(brokersOf(configSchema.parse({ url: [ONE, TWO], vhosts: [{}, { name: "billing" }] }))).toEqual([
    [ONE, TWO],
    [ONE, TWO].map((url) => url.replace("shop", "billing")),
  ]);
  const context = { ...parseNodes(`${ONE},${TWO}`), urlSource: "option" } as const;
  expect(brokersOf(serviceConfig({}, context, {}))).toEqual([[ONE, TWO]]);
});

test("a queue whose node is down is an outage, and a missing one is not", () => {
  const errorOf = (reply: string) =>
    channelError(Object.assign(new Error(`Channel closed by server: 404 with message "${reply}"`), { code: 404 }));
  const down = errorOf("NOT_FOUND - home node 'rabbit@two' of durable queue 'a' in vhost '/' is down or inaccessible");
  expect([down instanceof QueueUnavailable, down.code]).toEqual([true, "UNREACHABLE"]);
  expect(errorOf("NOT_FOUND - no queue 'a' in vhost '/'").code).toBe("NOT_FOUND");
  expect(errorOf("NOT_FOUND - no queue 'home node ' in vhost '/'").code).toBe("NOT_FOUND");
});
