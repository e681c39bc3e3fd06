import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { button, DLQ, link, rows, sees, shop, startPlainly, TOKENS, tab } from "../console/support.js";
import { parked, wire } from "../server/letters.js";
import { startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { until } from "../support/until.js";
import type { Vhost } from "../support/vhost.js";

const COUNT = 1_000_000;
const GROUPS = 50;
const BATCH = 5000;
/** No step may need more, however large the archive. */
const MOST = { requests: 25, elements: 3000, kB: 800 };

/** One dead letter every two seconds up to now. */
async function fill(db: string, v: Vhost): Promise<void> {
  const archive = await openArchive(db);
  const run = newDeliveryRun({ vhost: v.name, queue: DLQ });
  for (let at = 0; at < COUNT; at += BATCH) {
    const batch = Array.from({ length: BATCH }, (_, index) => {
      const n = at + index;
      const headers = parked(`order ${n} could not be charged`, {
        "lazaret-error-type": `Failure${n % GROUPS}`,
        "lazaret-failed-at": new Date(Date.now() - 2000 * (COUNT - n)).toISOString(),
      });
      return { ...wire({ order: n }, headers, { messageId: `order-${n}` }), redelivered: false };
    });
    await storeLetters(archive, run, batch);
    // Lets the broker's heartbeats through.
    await v.depth(DLQ);
  }
  await archive.close();
}

test("with a million archived messages, each step takes few requests and draws few rows", {
  timeout: 1_200_000,
}, async () => {
  const v = await shop([]);
  const folder = tempFolder();
  const [db, config] = [join(folder, "archive.db"), join(folder, "lazaret.yaml")];
  await fill(db, v);
  writeFileSync(config, JSON.stringify({ db, port: 0, vhosts: [{ archive: [DLQ] }] }));
  const service = startCli(["serve", "--config", config], {
    url: v.url,
    managementUrl: v.managementUrl,
    env: { LAZARET_TOKEN: TOKENS.operator },
  });
  const [, url] = await until(() => /Listening on (\S+)\n/.exec(service.stdout), "the service's address");
  await until(async () => (await fetch(`${url}/readyz`)).ok, "the service to be ready");

  const page = await tab(`${url}/`);
  let [requests, bytes] = [0, 0];
  page.on("response", (response) => {
    requests++;
    bytes += Number(response.headers()["content-length"] ?? 0);
  });
  const steps: Record<string, typeof MOST & { ms: number; rows: number }> = {};
  const step = async (name: string, act: () => Promise<unknown>, shown: string | RegExp): Promise<number> => {
    [requests, bytes] = [0, 0];
    const began = performance.now();
    await act();
    await sees(page, shown);
    const cost = { ms: Math.round(performance.now() - began), requests, kB: Math.round(bytes / 1000) };
    const drawn = { rows: await rows(page).count(), elements: await page.locator("body *").count() };
    steps[name] = { ...cost, ...drawn };
    return drawn.rows;
  };
  const apply = async (field: string, text: string): Promise<void> => {
    await page.getByLabel(field, { exact: true }).fill(text);
    await page.keyboard.press("Enter");
  };

  await step("overview", () => page.goto(`${url}/#/sign-in?token=${TOKENS.operator}`), "1,000,000 dead letters in");
  expect(
    await step(
      "queue",
      () =>
        link(page, DLQ)
          .click()
          .then(() => sees(page, "1,000,000 messages")),
      /^order-999999$/,
    ),
  ).toBe(50);
  expect(await step("next page", () => button(page, "Show more").click(), /^order-999900$/)).toBe(100);
  await step("message", () => link(page, "order-999900").click(), "Journey");
  expect(await step("back to its row", () => page.goBack(), /^order-999900$/)).toBe(100);
  expect(
    await step("oldest first", () => page.getByRole("combobox", { name: "Order" }).selectOption("oldest"), /^order-0$/),
  ).toBe(50);
  expect(await step("filter", () => apply("Filter", "body.order >= 5000"), /^order-5049$/)).toBe(50);
  await step("search that finds nothing, first answer", () => apply("Search", "no such text"), /Read [\d,]+ so far/);
  await step("stop it", () => button(page, "Stop").click(), "Show more");
  await link(page, "Show everything").click();
  await button(page, `Show all ${GROUPS} groups`).click();
  expect(await step("group", () => link(page, /^Failure7 /).click(), /^order-2457$/)).toBe(50);
  for (const [name, cost] of Object.entries(steps)) {
    for (const key of ["requests", "elements", "kB"] as const)
      expect.soft(cost[key], `${name}: ${key}`).toBeLessThan(MOST[key]);
  }

  // These two read or send every message of the group, so they take as long as that does.
  page.setDefaultTimeout(300_000);
  await step("plan of the group", () => button(page, "Replay group").click(), "20,000 messages will go");
  await step("its replay", () => startPlainly(page, "20,000 messages"), "Replayed 20,000 messages");
  console.table(steps);
  expect(await v.depth("orders")).toBe(COUNT / GROUPS);
});
