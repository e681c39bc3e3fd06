import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { built, startNode } from "../support/child.js";
import { client } from "../support/client.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

/** Copies an example beside this run's build, where `import "lazaret"` finds that build. */
function example(name: string) {
  const path = built(`../examples/${name}`);
  cpSync(join(import.meta.dirname, "../../examples", name), path);
  return path;
}

test("the service answers its probes, and on SIGTERM finishes what it has begun", async () => {
  const v = await vhost();
  const service = startNode([example("service.mjs")], { env: { AMQP_URL: v.url, PORT: "0", HOST: "127.0.0.1" } });
  const [, port] = await until(() => /probes on port (\d+)/.exec(service.stdout));
  const ready = await fetch(`http://127.0.0.1:${port}/ready`);
  expect([ready.status, await ready.json()]).toMatchObject([200, { status: "green" }]);

  await (await client(v.url)).publish({ exchange: "shop", routingKey: "order.created", body: { to: "a@example.com" } });
  await until(() => service.stdout.includes("sending"));
  service.child.kill("SIGTERM");
  expect(await service.done).toMatchObject({ code: 0, stdout: expect.stringContaining('sent "a@example.com"') });
  expect(await v.depth("emails")).toBe(0);
});

test("the README's consumer runs as it is", async () => {
  const v = await vhost();
  const [, code] = /```js\n(.*?)```/s.exec(readFileSync(join(import.meta.dirname, "../../README.md"), "utf8")) ?? [];
  const run = startNode(["--input-type=module", "-e", code], { cwd: built(".."), env: { AMQP_URL: v.url } });
  await until(() => run.stdout || run.stderr);
  expect([run.stdout, run.stderr]).toEqual(["charged 42\n", ""]);
});
