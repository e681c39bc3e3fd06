import { once } from "node:events";
import { createServer, request } from "node:http";
import type { AddressInfo } from "node:net";
import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import {
  button,
  DLQ,
  expectRows,
  faultsOf,
  letters,
  link,
  openShop,
  picture,
  rows,
  sees,
  serve,
  serveShop,
  shop,
  signedIn,
  startPlainly,
  TOKENS,
  tab,
  visit,
} from "../console/support.js";
import { parked } from "../server/letters.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

/** Waits for a state's text, and checks it with axe and on a phone. */
async function expectState(page: Page, name: string, text: string | RegExp): Promise<void> {
  await sees(page, text);
  await picture(page, name);
  expect(await faultsOf(page, name)).toEqual([]);
}

test("empty pages and dead links say what to do", async () => {
  const { url, managementUrl } = await vhost();
  const page = await signedIn(await serve({ url, managementUrl }));
  await expectState(page, "empty-overview", "lazaret protect QUEUE");
  for (const [name, path, params, text] of [
    ["empty-failures", "/failures", {}, "No queue to show"],
    ["empty-topology", "/topology", {}, "This vhost has no queues yet"],
    ["empty-jobs", "/activity", {}, "Nothing has been replayed yet"],
    ["empty-log", "/activity", { tab: "log" }, "sign in"],
    ["no-queue", "/failures", { queue: "gone" }, "not a dead-letter queue that Lazaret follows"],
    ["no-message", "/message", { id: "77" }, "Go to the overview"],
    ["no-job", "/job", { id: "77" }, "Go to the overview"],
    ["no-page", "/nowhere", {}, "Go to the overview"],
  ] as const) {
    await visit(page, path, params);
    await expectState(page, name, text);
  }
});

test("the archive stays readable while the broker is down, a failed plan can be made again, and a lost service is named", async () => {
  const v = await shop(letters(3));
  const [amqp, management] = [await proxy(v.url), await proxy(v.managementUrl)];
  const served = await serveShop({ url: amqp.url, managementUrl: management.url }, 3);
  const page = await signedIn(served);
  for (const way of [amqp, management]) {
    way.refuse();
    way.cut();
  }
  await expectState(page, "broker-down", "The broker does not answer");
  await link(page, DLQ).click();
  await expectRows(page, ["order-2", "order-1", "order-0"]);
  await button(page, "Replay all").click();
  await sees(page.getByRole("dialog"), "Cannot reach the broker");
  await expectState(page, "broker-down-plan", "Try again");

  for (const way of [amqp, management]) way.resume();
  await button(page.getByRole("dialog"), "Try again").click();
  await startPlainly(page, "3 messages");
  await sees(page, "Replayed 3 messages");
  await page.getByText("The broker does not answer").waitFor({ state: "detached" });
  expect(await v.depth("orders")).toBe(3);
  await link(page, "Overview").click();
  await sees(page, "No open dead letters");
  await expectState(page, "alert-ending", /^\d alerts? still firing$/);
  expect(await page.getByText("All clear").count()).toBe(0);
  await served.close();
  await expectState(page, "service-down", "The Lazaret service does not answer");
});

test("the overview is all clear once the last alert has ended", async () => {
  const { page } = await openShop(letters(1), { alerts: { resolveAfter: "1s" } });
  await sees(page, "has 1 open dead letter");
  await link(page, DLQ).click();
  await button(page, "Discard all").click();
  await button(page, "Discard").click();
  await sees(page, "Discarded 1 message");
  await link(page, "Overview").click();
  await expectState(page, "all-clear", "All clear");
  await sees(page, "No alert is firing");
});

test("a slow list shows that it loads, a failed one recovers, and an ended session keeps the view", async () => {
  const { page } = await openShop(letters(2));
  let fail = (): void => {};
  const failing = new Promise<void>((resolve) => {
    fail = resolve;
  });
  await page.route("**/api/messages?*", (route) =>
    failing.then(() => route.fulfill({ status: 502, body: "Bad gateway" })),
  );
  await visit(page, "/failures", { queue: DLQ, search: "order-1" });
  await sees(page, "Last 24 hours");
  await expectState(page, "loading", "Loading…");
  fail();
  await expectState(page, "error", "Check that it runs");
  await page.unrouteAll();
  await expectRows(page, ["order-1"]);

  await page.getByLabel("Theme").selectOption("dark");
  await page.context().clearCookies();
  await page.reload();
  await page.getByLabel("Token").fill(TOKENS.viewer);
  expect(await page.evaluate(() => getComputedStyle(document.documentElement).colorScheme)).toBe("dark");
  await button(page, "Sign in").click();
  await expectRows(page, ["order-1"]);
  await expectState(page, "viewer", "the-viewer");
});

test("a canary counts down, and what is discarded can be restored later", async () => {
  const v = await shop([...letters(3), ...letters(2, "refund", "RangeError")]);
  await v.ch.consume("orders", () => {}, { noAck: true });
  const page = await signedIn(await serveShop(v, 5));
  await visit(page, "/failures", { queue: DLQ, search: "refund" });
  await button(page, "Discard all that match").click();
  await expectState(page, "discard", "search refund");
  await button(page, "Discard").click();
  await expectState(page, "discarded", "Discarded 2 messages");
  await button(page, "Discarded").click();
  await button(page, "Restore all that match").click();
  await sees(page, "Restored 2 messages");
  await button(page, "Dismiss").click();

  await button(page, "Open").click();
  await button(page, "Replay all that match").click();
  await page.getByLabel("Canary wait").fill("100");
  await button(page, "Replay 2 messages").click();
  await expectState(page, "canary", /\d+ s left/);
  const left = async (): Promise<number> =>
    Number.parseInt((await page.getByText(/\d+ s left/).textContent()) ?? "", 10);
  const first = await left();
  await until(async () => (await left()) < first, "the countdown to fall");
  await button(page, "Cancel the rest").click();
  await sees(page, "Cancelled after 1 message");
  await visit(page, "/activity");
  await expectState(page, "jobs", "1 of 2");
  await button(page, "Action log").click();
  await expectState(page, "log", "replay cancelled");
});

test("a masked viewer sees the secret nowhere, also not in what died again", async () => {
  const secret = "ann@example.com";
  const letter = { body: JSON.stringify({ email: secret }), messageId: "mail", headers: parked(`${secret} bounced`) };
  const v = await shop([letter]);
  await v.ch.consume("orders", (message) => message && v.ch.reject(message, false));
  const served = await serveShop(v, 1, { masks: { fields: ["email"] } });
  const viewer = await signedIn(served, "viewer");
  await visit(viewer, "/message", { id: "1" });
  await expectState(viewer, "masked", "[masked] bounced");
  expect(await viewer.content()).not.toContain(secret);

  const page = await signedIn(served);
  await visit(page, "/message", { id: "1" });
  await button(page, "Replay").click();
  await startPlainly(page, "1 message");
  await sees(page, "and 1 died again");
  await visit(viewer, "/job", { id: "1" });
  const again = viewer.getByRole("region", { name: "Died again" });
  await sees(again, "Rejected by a consumer");
  await again.getByRole("link").click();
  await sees(viewer, "This message was replayed, and died again");
  expect(await viewer.content()).not.toContain(secret);
});

test("it works behind a proxy that strips its path", async () => {
  const v = await shop(letters(1));
  const served = await serveShop(v, 1);
  const front = createServer((asked, answer) => {
    const { method, headers, url = "" } = asked;
    const onward = request(served.home + url.replace("/tools/dlq/", ""), { method, headers, agent: false }, (reply) =>
      reply.pipe(answer.writeHead(reply.statusCode ?? 502, reply.headers)),
    );
    asked.pipe(onward.on("error", () => answer.destroy()));
  }).listen(0, "127.0.0.1");
  await once(front, "listening");
  onTestFinished(() => void front.close());
  const home = `http://127.0.0.1:${(front.address() as AddressInfo).port}/tools/dlq/`;
  const page = await tab(home);
  await page.goto(`${home}#/sign-in?token=${TOKENS.operator}`);
  await link(page, DLQ).click();
  await rows(page).click();
  await button(page, "Replay").click();
  await startPlainly(page, "1 message");
  await sees(page, "Replayed 1 message");
  expect(await v.depth("orders")).toBe(1);
});
