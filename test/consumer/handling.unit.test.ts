import { setImmediate } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import protobuf from "protobufjs";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";
import { Mask } from "../../src/auth/mask/mask.js";
import { describeError } from "../../src/consumer/handler-errors.js";
import { outgoingMessage } from "../../src/consumer/outgoing.js";
import {
  defineQueue,
  type Handler,
  type Middleware,
  PermanentError,
  RetryAfterError,
  RetryableError,
  route,
  router,
} from "../../src/index.js";
import { runHandler } from "../../src/testing.js";
import { aborted, latch } from "../support/client.js";

const queue = defineQueue({ name: "q" });
const nothing = () => {};
const fail = (error: unknown) => () => {
  throw error;
};

describe("a router", () => {
  test("takes the first route that matches, with its schema's output", async () => {
    const seen: unknown[] = [];
    const handler = router([
      route({ routingKey: "order.#", type: "V2" }, () => seen.push("both")),
      route({ routingKey: "order.*", schema: z.string().transform(Number) }, ({ body }) => seen.push(body)),
      route({ type: "V2" }, () => seen.push("type")),
    ]);
    const run = (routingKey: string, type?: string, body: unknown = "7") =>
      runHandler(queue, handler, { routingKey, body, properties: { type } });
    await run("order.new", "V2");
    await run("order.new", "V1");
    await run("user.new", "V2");
    expect(await run("order.new.eu")).toMatchObject({ action: "park", reason: "unmatched" });
    expect(await run("#", "V1")).toMatchObject({ action: "park", reason: "unmatched" });
    expect(await run("order.new", undefined, 7)).toMatchObject({ action: "park", reason: "invalid" });
    expect(seen).toEqual(["both", 7, "type"]);
  });

  test("refuses routes that cannot work", () => {
    const keys = (...all: string[]) => router(all.map((routingKey) => route({ routingKey }, nothing)));
    expect(() => keys()).toThrow("at least one route");
    expect(() => keys("a.*", "a.b")).toThrow("route 2 would never run");
    expect(() => keys("a.b", "a.*", "a.#", "*", "#")).not.toThrow();
    expect(() => route({}, nothing)).toThrow("needs a routingKey or a type");
    expect(() => route({ type: "a", schema: {} as never }, nothing)).toThrow("schema");
    expect(() => router([nothing as never])).toThrow("made by route()");
  });
});

describe("middleware", () => {
  const run = (handler: Handler, ...middleware: Middleware[]) => runHandler(queue, handler, { body: {}, middleware });
  const error = new Error("down");

  test("runs in order around the handler", async () => {
    const seen: string[] = [];
    const named =
      (name: string): Middleware =>
      async (_, __, next) => {
        seen.push(name);
        await next();
        seen.push(`/${name}`);
      };
    expect(await run(() => seen.push("handler"), named("a"), named("b"))).toEqual({ action: "ack" });
    expect(seen).toEqual(["a", "b", "handler", "/b", "/a"]);
  });

  test.each<[string, Middleware]>([
    ["swallows the error", (_, __, next) => next().catch(nothing)],
    ["does not wait", (_, __, next) => void next()],
    ["tries again", (_, __, next) => next().catch(next).catch(nothing)],
  ])("cannot ack a failure when it %s", async (_, middleware) => {
    const handler = vi.fn(() => setImmediate().then(fail(error)));
    expect(await run(handler, middleware)).toMatchObject({ action: "retry", error });
    expect(handler).toHaveBeenCalledOnce();
  });

  test("cannot ack by skipping the handler, or start it late", async () => {
    const handler = vi.fn();
    let late = async () => {};
    const outcome = await run(handler, (_, __, next) => {
      late = next;
    });
    expect(outcome).toMatchObject({ action: "retry", error: { message: expect.stringContaining("without calling") } });
    await expect(late()).rejects.toThrow("after it had returned");
    const ended = latch();
    const slow: Middleware = (_, { signal }, next) => aborted(signal).then(next).finally(ended.open);
    await runHandler(queue, handler, { body: {}, timeout: "1ms", middleware: [slow] });
    await ended.opened;
    expect(handler).not.toHaveBeenCalled();
  });

  test("can fail an attempt and replace an error, but not a router's reason", async () => {
    const replace: Middleware = (_, __, next) => next().catch(fail(new PermanentError("no")));
    expect(await run(nothing, (_, __, next) => next().then(fail(error)))).toMatchObject({ action: "retry", error });
    expect(await run(fail(error), replace)).toMatchObject({ reason: "permanent" });
    expect(await run(router([route({ type: "a" }, nothing)]), replace)).toMatchObject({ reason: "unmatched" });
    await expect(run(nothing, 5 as never)).rejects.toThrow("middleware[0] must be a function");
  });
});

describe("decoding", () => {
  test("gets the properties and headers, and retries only what asks for it", async () => {
    const handler = vi.fn();
    const reading = defineQueue({ name: "q", decode: (_, { headers, properties }) => [headers.v, properties.type] });
    await runHandler(reading, handler, { body: 1, headers: { v: "2" }, properties: { type: "T" } });
    expect(handler.mock.calls[0][0].body).toEqual(["2", "T"]);
    const run = (error: Error, attempt = 2) =>
      runHandler(defineQueue({ name: "q", decode: fail(error) }), nothing, { body: 1, attempt });
    expect(await run(new RetryableError("down"))).toMatchObject({ action: "retry", delayMs: 60_000 });
    expect(await run(new RetryAfterError("2m"))).toMatchObject({ action: "retry", delayMs: 600_000 });
    expect(await run(new RetryableError("down"), 4)).toMatchObject({ reason: "exhausted" });
    expect(await run(new Error("bad"))).toMatchObject({ reason: "undecodable" });
  });

  test("a decoder that takes a length as its second argument reads the whole body", async () => {
    const type = protobuf.parse('syntax = "proto3"; message O { int32 id = 1; }').root.lookupType("O");
    const unwrapped = defineQueue({ name: "q", decode: type.decode.bind(type) as never });
    const seen: unknown[] = [];
    await runHandler(unwrapped, ({ body }) => seen.push(body.id), { body: type.encode({ id: 7 }).finish() });
    expect(seen).toEqual([7]);
  });

  test("unpacks declared gzip, within a limit", async () => {
    const seen: unknown[] = [];
    const run = (body: Buffer, contentEncoding = "gzip") =>
      runHandler(queue, (message) => seen.push(message.body), { body, properties: { contentEncoding } });
    await run(gzipSync("1"));
    await run(Buffer.from("2"));
    expect(await run(gzipSync("3"), "utf-8")).toMatchObject({ reason: "undecodable" });
    expect(await run(gzipSync("4").subarray(0, 12))).toMatchObject({ reason: "undecodable" });
    expect(await run(gzipSync("5".padEnd(8 * 2 ** 20 + 1)))).toMatchObject({
      reason: "undecodable",
      error: { message: expect.stringContaining("over 8 MiB") },
    });
    expect(seen).toEqual([1, 2]);
  });
});

test("an error's code and causes are bounded, and leave its type and message alone", () => {
  const error = Object.assign(new Error("a\nb"), { code: 14 });
  error.cause = error;
  const causes = Array(5).fill("Error [14]: a b").join("\n");
  expect(describeError(error)).toMatchObject({ type: "Error", message: "a\nb", code: "14", causes });
  const unreadable = Object.defineProperty(new TypeError("c"), "code", { get: fail(error) });
  expect(describeError(unreadable)).toMatchObject({ type: "TypeError", message: "c", code: undefined });
});

test("masks.errorText hides the code and the causes", () => {
  const headers = { "lazaret-error-code": "secret", "lazaret-error-causes": "Error: secret" };
  const mask = new Mask({ fields: [], headers: [], errorText: true });
  const masked = mask.apply(outgoingMessage({ body: {}, headers }), "q");
  expect(Object.values(masked.properties.headers.toObject())).toEqual(["[masked]", "[masked]"]);
});
