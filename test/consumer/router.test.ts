import { expect, test } from "vitest";
import { defineQueue, type Middleware, PermanentError, route, router } from "../../src/index.js";
import { read } from "../docs/pages.js";
import { built, startNode } from "../support/child.js";
import { cli } from "../support/cli.js";
import { client } from "../support/client.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

test("a retry keeps its route, and peek shows an unmatched message and an error's code and causes", async () => {
  const v = await vhost();
  const c = await client(v.url);
  const bindings = [{ exchange: "shop", routingKey: "#" }];
  const cause = Object.assign(new Error("no route to host", { cause: "cable" }), { code: "EHOSTUNREACH" });
  const handler = router([
    route({ routingKey: "order.*" }, (_, { attempt }) => {
      if (attempt === 1) throw new Error("not yet");
      throw Object.assign(new PermanentError("no tariff", { cause }), { code: "E_TARIFF" });
    }),
  ]);
  const seen: string[] = [];
  const swallow: Middleware = ({ properties }, _, next) => next().catch(() => seen.push(`${properties.messageId}`));
  const orders = defineQueue({ name: "orders", bindings, retry: { delays: ["50ms"] } });
  await c.consume(orders, handler, { middleware: [swallow] });
  await c.publish({ exchange: "shop", routingKey: "order.created", body: {}, messageId: "a" });
  await c.publish({ exchange: "shop", routingKey: "user.created", body: {}, messageId: "b" });
  await until(() => c.seen.parked.length === 2);
  expect(seen.sort()).toEqual(["a", "a", "b"]);

  const { stdout } = await cli(["peek", "orders.dlq", "--limit", "5"], { url: v.url });
  expect(stdout).toContain("orders, unmatched, attempt 1");
  expect(stdout).toMatch(/Code +E_TARIFF\n +Caused by +Error \[EHOSTUNREACH\]: no route to host\n +string: cable\n/);
  const where = 'headers["lazaret-error-code"] == "E_TARIFF"';
  const selected = await cli(["peek", "orders.dlq", "--limit", "5", "--where", where], { url: v.url });
  expect(selected.stdout.match(/^Message \w+/gm)).toEqual(["Message a"]);
});

test.each(["Handle several event types in one queue", "Add middleware", "Decode a body"])(
  "the manual's example prints what it says: %s",
  async (heading) => {
    const [, code] = /```ts\n(.*?)```/s.exec(read("docs/consumer.md").split(`\n## ${heading}\n`)[1]) ?? [];
    const { transformWithOxc } = await import("vite");
    const script = (await transformWithOxc(code, "example.ts")).code;
    const { stdout, stderr } = await startNode(["--input-type=module", "-e", script], { cwd: built("..") }).done;
    const promised = [...code.matchAll(/\/\/ prints (.*\n)/g)].map(([, line]) => line).join("");
    expect([stdout, stderr]).toEqual([promised, ""]);
  },
);
