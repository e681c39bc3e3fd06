import { readdirSync } from "node:fs";
import { delimiter, join, resolve } from "node:path";
import { expect, test } from "vitest";
import { cacheFolder, installOnce } from "../../src/demo/broker/cache.js";
import { filled } from "../operations/fixtures.js";
import { startChild } from "../support/child.js";
import { cli } from "../support/cli.js";
import { unpackDebian, withDependencies } from "../support/debian.js";
import { type Vhost, vhost } from "../support/vhost.js";

const ORDERS = ["1", "2", "3"];
const COMPONENTS = [
  "messenger",
  "amqp-messenger",
  "event-dispatcher",
  "error-handler",
  "serializer",
  "property-access",
];
const FAILED_TWICE = ORDERS.flatMap((order) => [`failed ${order}`, `failed ${order}`]);

function unpackSymfony(prefix: string) {
  return unpackDebian(prefix, async (apt) => {
    const php = /php[\d.]+(?=-cli)/.exec((await apt("apt-cache", "depends", "php-cli")).stdout)?.[0];
    const parts = ["cli", "common", "amqp"].map((part) => `${php}-${part}`);
    return withDependencies(apt, [...parts, "php-psr-container", ...COMPONENTS.map((name) => `php-symfony-${name}`)]);
  });
}

/** Debian's Symfony Messenger with the app in `symfony/app.php`, after it has sent the orders. */
async function symfonyOn(v: Vhost, serializer: "php" | "json") {
  const prefix = await installOnce(cacheFolder(), "symfony-debian", unpackSymfony);
  const find = (folder: string, name: RegExp) =>
    join(prefix, folder, readdirSync(join(prefix, folder)).find((entry) => name.test(entry)) ?? "");
  const settings = [
    `extension_dir=${find("usr/lib/php", /^\d{8}$/)}`,
    "extension=amqp",
    "extension=ctype",
    `include_path=${[join(prefix, "usr/share/php"), "/usr/share/php"].join(delimiter)}`,
  ];
  const libraries = ["x86_64", "aarch64"].map((machine) => join(prefix, `usr/lib/${machine}-linux-gnu`));
  async function app(args: string[], ledger?: string): Promise<string[]> {
    const { code, stdout, stderr } = await startChild(
      find("usr/bin", /^php[\d.]+$/),
      ["-n", ...settings.flatMap((setting) => ["-d", setting]), resolve("test/full/symfony/app.php"), ...args],
      { env: { AMQP_URL: v.url, SERIALIZER: serializer, LEDGER: ledger, LD_LIBRARY_PATH: libraries.join(delimiter) } },
    ).done;
    expect(code, stdout + stderr).toBe(0);
    return stdout.split("\n").filter(Boolean).sort();
  }
  await app(["send", ...ORDERS]);
  return {
    /** Handles so many deliveries, and gives the outcome of each. */
    work: (ledger: string, deliveries: number) => app(["work", String(deliveries)], ledger),
  };
}

const replay = (v: Vhost, ...flags: string[]) =>
  cli(["replay", "failed", "--to", "queue:invoices", "--yes", "--json", ...flags], v);

test.each([
  ["php", ["--edit-body"]],
  ["json", []],
] as const)(
  "Symfony with the %s serializer retries a replayed message, parks it again, and completes it",
  async (serializer, flags) => {
    const v = await vhost();
    const symfony = await symfonyOn(v, serializer);
    for (const ledger of ["closed", "busy"]) {
      expect(await symfony.work(ledger, FAILED_TWICE.length)).toEqual(FAILED_TWICE);
      await filled(v, "failed", ORDERS.length);
      const { json } = await cli(["peek", "failed", "--json"], v);
      const failure = {
        errorType: "RuntimeException",
        errorMessage: `the ledger is ${ledger}`,
        errorStack: expect.stringContaining("HandleMessageMiddleware"),
        failedAt: expect.any(String),
      };
      expect(json.messages).toMatchObject(
        ORDERS.map(() => ({ dialect: "symfony-messenger", routingKey: "invoices", failure })),
      );
      expect(await replay(v, ...flags)).toMatchObject({
        code: 0,
        json: { replayed: 3, resets: [{ dialect: "symfony-messenger", omitted: null, count: 3 }] },
      });
    }
    expect(await symfony.work("open", ORDERS.length)).toEqual(ORDERS.map((order) => `invoiced ${order}`));
    expect([await v.depth("invoices"), await v.depth("failed")]).toEqual([0, 0]);
  },
);

test("Symfony drops a message that fails again after a replay that left its body alone, as the replay warns", async () => {
  const v = await vhost();
  const symfony = await symfonyOn(v, "php");
  await symfony.work("closed", FAILED_TWICE.length);
  await filled(v, "failed", ORDERS.length);
  expect((await replay(v)).json).toMatchObject({
    replayed: 3,
    resets: [{ omitted: expect.stringContaining("may drop") }],
  });
  expect(await symfony.work("closed", FAILED_TWICE.length)).toEqual(FAILED_TWICE);
  expect([await v.depth("invoices"), await v.depth("failed")]).toEqual([0, 0]);
});

test("a dead-letter exchange gets an attempt that Symfony retried with success, and peek says that it may have", async () => {
  const v = await vhost();
  await v.ch.assertQueue("invoices.dlq");
  await v.policy("dlq", "^invoices$", { "dead-letter-exchange": "", "dead-letter-routing-key": "invoices.dlq" });
  const symfony = await symfonyOn(v, "php");
  expect(await symfony.work("closed", ORDERS.length)).toEqual(ORDERS.map((order) => `failed ${order}`));
  expect(await symfony.work("open", ORDERS.length)).toEqual(ORDERS.map((order) => `invoiced ${order}`));
  await filled(v, "invoices.dlq", ORDERS.length);
  const { json } = await cli(["peek", "invoices.dlq", "--json"], v);
  const notes = [expect.stringContaining("has succeeded since")];
  expect(json.messages).toMatchObject(ORDERS.map(() => ({ failure: { failedQueue: "invoices" }, notes })));
});
