import { readFile } from "node:fs/promises";
import { expect, onTestFinished, test } from "vitest";
import { connect, defineQueue, PermanentError } from "../../src/index.js";
import { fill } from "../archive/support.js";
import { parked } from "../server/letters.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import {
  button,
  DLQ,
  expectRows,
  faultsOf,
  letters,
  link,
  openShop,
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
} from "./support.js";

// These are one file, so that a new machine downloads Chromium once. test/full/console.test.ts has the slower ones.

const BIG = "7310442918004736001";

test("from the overview through a group and a canary to an empty DLQ, behind a path prefix", async () => {
  const v = await vhost();
  const client = await connect(v.url, { logger: false });
  onTestFinished(() => client.close());
  let isFixed = false;
  const handled: string[] = [];
  await client.consume(defineQueue({ name: "orders", retry: { delays: [] } }), ({ properties }) => {
    if (!isFixed) throw new PermanentError("The gateway is down");
    handled.push(String(properties.messageId));
  });
  const ids = Array.from({ length: 8 }, (_, n) => `order-${n}`);
  for (const messageId of ids)
    await client.publish({ exchange: "", routingKey: "orders", body: {}, properties: { messageId } });
  const page = await signedIn(await serveShop(v, 8, { pathPrefix: "/ops/dlq" }));
  expect(page.url()).toMatch(/\/ops\/dlq\/#\/$/);

  await sees(page, "8 dead letters in orders.dlq");
  await link(page, "Open this failure").click();
  await button(page, "Replay group").click();
  await sees(page, "8 to queue orders");
  expect(await page.getByLabel("Send a canary first").isChecked()).toBe(true);
  await button(page, "Replay 8 messages").click();
  await sees(page, "A canary did not pass");
  await sees(page.getByRole("region", { name: "Died again" }), "PermanentError The gateway is down");
  expect(await faultsOf(page, "a replay")).toEqual([]);

  isFixed = true;
  await link(page, "Back to orders.dlq").click();
  await sees(page, "died again");
  await button(page, "Replay all").click();
  await button(page, "Replay 8 messages").click();
  await sees(page, "Replayed 8 messages");
  await sees(page.getByRole("region", { name: "Canary" }), "succeeded");
  await link(page, "Overview").click();
  await sees(page, "No open dead letters");
  await until(() => handled.length >= ids.length);
  expect([handled.sort(), await v.depth(DLQ), await v.depth("orders")]).toEqual([ids, 0, 0]);
});

test("a watched queue is read only by a look, which leaves it whole, and a group is replayed from it", async () => {
  const { v, served, page } = await openShop([...letters(3), ...letters(2, "refund", "RangeError")], { keep: "watch" });
  await link(page, DLQ).click();
  await sees(page, "This queue is only watched");
  expect(await served.get("queues")).toMatchObject({ queues: [{ look: null }] });

  await button(page, "Take a safe look").click();
  await sees(page, "saw 5 of 5 messages");
  await until(async () => (await v.depth(DLQ)) === 5);
  await link(page, /^RangeError/).click();
  await expectRows(page, ["refund-1", "refund-0"]);
  expect(await button(page, /^Discard/).count()).toBe(0);
  await button(page, "Replay group").click();
  await startPlainly(page, "2 messages");
  await sees(page, "Replayed 2 messages");

  await link(page, "Back to orders.dlq").click();
  await sees(page, "A replay has changed this queue");
  await until(async () => (await v.depth(DLQ)) === 3);
  expect((await v.drain("orders")).map(({ properties }) => properties.messageId)).toEqual(["refund-0", "refund-1"]);
});

test("an edit shows its diff, and the broker gets it with big numbers intact", async () => {
  const body = `{"id":${BIG},"price":1.10,"country":"UK"}`;
  const headers = parked("unknown country", { serial: { "!": "int64", value: BigInt(BIG) }, tenant: "acme" });
  const { v, page } = await openShop([{ body, messageId: "parcel", headers }]);
  await link(page, DLQ).click();
  await link(page, "parcel").click();
  const shown = page.getByRole("figure", { name: "Body" });
  expect(await shown.textContent()).toBe(`{\n  "id": ${BIG},\n  "price": 1.10,\n  "country": "UK"\n}`);
  expect(
    await page
      .getByRole("row", { name: /^serial/ })
      .getByRole("cell")
      .allTextContents(),
  ).toEqual(["serial", "int64", BIG]);
  expect(await page.locator(".journey b").allTextContents()).toEqual([
    "Published",
    "Attempted × 2",
    "Failed",
    "Parked",
    "archived",
  ]);
  await button(page, "Hex").click();
  await sees(shown, "7b 22 69 64 22 3a 37 33");

  await button(page, "Edit").click();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("textbox", { name: "Body" }).fill(body.slice(0, -1));
  await sees(dialog, "no longer valid JSON");
  await dialog.getByRole("textbox", { name: "Body" }).fill(body.replace("UK", "GB"));
  await button(dialog, "Change a header").click();
  await dialog.getByLabel("Header", { exact: true }).fill("tenant");
  await dialog.getByLabel("Value, as a string").fill("globex");
  await expect
    .poll(() => dialog.locator("del, ins").allTextContents(), { timeout: 30_000 })
    .toEqual([
      '-   "country": "UK"\n',
      '+   "country": "GB"\n',
      "- tenant (string): acme\n",
      "+ tenant (string): globex\n",
    ]);
  expect(await faultsOf(page, "the editor")).toEqual([]);
  await button(dialog, "Save and plan the replay").click();
  await startPlainly(page, "1 message");
  await sees(page, "Replayed 1 message");
  const sent = await v.drain("orders");
  expect(sent.map(({ content, properties }) => [String(content), properties.headers?.tenant])).toEqual([
    [body.replace("UK", "GB"), "globex"],
  ]);
});

test("by keyboard: a link leads through signing in, a filter, a message, and a discard with its undo", async () => {
  const served = await serveShop(await shop(letters(5)), 5);
  const page = await tab(served.home);
  const { keyboard } = page;
  const focused = (): Promise<string | null> => page.locator(":focus").textContent();
  const enter = async (text: string): Promise<void> => {
    await keyboard.press("ControlOrMeta+a");
    await keyboard.insertText(text);
    await keyboard.press("Enter");
  };
  const tabTo = (text: string, key = "Tab"): Promise<unknown> =>
    until(
      () => keyboard.press(key).then(() => page.evaluate((text) => document.activeElement?.textContent === text, text)),
      text,
    );

  await page.goto(`${served.home}#/failures?queue=${DLQ}`);
  await page.locator("input:focus").waitFor();
  await enter("wrong");
  await sees(page, "The token is not valid");
  await enter(TOKENS.operator);
  await rows(page).first().waitFor();

  await keyboard.press("/");
  await keyboard.press("Tab");
  await enter("body.total >");
  await sees(page.getByRole("alert"), "The filter is not valid");
  expect(await page.locator(":focus").getAttribute("aria-invalid")).toBe("true");
  await enter("body.total > 1");
  await expectRows(page, ["order-4", "order-3", "order-2"]);
  await page.reload();
  await expectRows(page, ["order-4", "order-3", "order-2"]);

  for (const key of ["j", "j", "Enter"]) await keyboard.press(key);
  await page.getByRole("heading", { name: "order-4" }).waitFor();
  await keyboard.press("j");
  await page.getByRole("heading", { name: "order-3" }).waitFor();
  await tabTo("Back to the list");
  await keyboard.press("Enter");
  await until(async () => (await focused()) === "order-3");

  for (const key of ["x", "ArrowDown", "x"]) await keyboard.press(key);
  await tabTo("Discard 2 selected", "Shift+Tab");
  await keyboard.press("Enter");
  await sees(page, "This discards 2 selected messages");
  await keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await focused()).toBe("Discard 2 selected");
  await keyboard.press("Enter");
  // A dialog is gone before the next key can come, or that key could not open it again.
  const isGone = await page.getByRole("dialog").evaluate(async (dialog: HTMLDialogElement) => {
    dialog.requestClose();
    await Promise.resolve();
    return !dialog.isConnected;
  });
  expect(isGone).toBe(true);
  await keyboard.press("Enter");
  await tabTo("Discard");
  await keyboard.press("Enter");
  await expectRows(page, ["order-4"]);
  expect(await served.get("queues")).toMatchObject({ queues: [{ open: 3 }] });
  await tabTo("Undo");
  await keyboard.press("Enter");
  await sees(page, "Restored 2 messages");
  await expectRows(page, ["order-4", "order-3", "order-2"]);
  await visit(page, "/activity", { tab: "log" });
  await sees(page, /^undone$/);
  expect(await button(page, "Undo").count()).toBe(0);
});

test("a replay is paused, resumed and cancelled, a viewer can only watch, and each message is in one place", async () => {
  const { v, served, page } = await openShop(letters(400));
  await link(page, DLQ).click();
  await page.getByLabel("Select order-399").check();
  await button(page, "Discard 1 selected").click();
  await button(page, "Discard").click();
  await sees(page, "Discarded 1 message");
  await button(page, "Replay all").click();
  await page.getByLabel("Messages a second").fill("4");
  await startPlainly(page, "399 messages");
  await until(() => v.depth("orders"));
  await button(page, "Pause").click();
  await sees(page, /^Paused after/);

  const viewer = await signedIn(served, "viewer");
  const actions = viewer
    .getByRole("button", { name: /^(replay|discard|restore|edit|undo|pause|resume|cancel)\b/i })
    .or(viewer.getByRole("checkbox"));
  for (const [path, params, text] of [
    ["/job", { id: "1" }, /^Paused after/],
    ["/failures", { queue: DLQ, search: "order-398" }, "order 398 could not"],
    ["/failures", { queue: DLQ, state: "discarded" }, "order 399 could not"],
    ["/message", { id: "399" }, "What happened"],
    ["/activity", { tab: "log" }, /^discard$/],
  ] as const) {
    await visit(viewer, path, params);
    await sees(viewer, text);
    expect(await actions.count(), path).toBe(0);
  }

  const paused = await v.depth("orders");
  await button(page, "Resume").click();
  await until(async () => (await v.depth("orders")) > paused);
  await button(page, "Cancel the rest").click();
  await sees(page, /^Cancelled after/);
  const sent = await v.depth("orders");
  await sees(page, `Cancelled after ${sent} messages`);
  expect(sent).toBeLessThan(399);
  expect(await served.get("queues")).toMatchObject({ queues: [{ inArchive: 399 - sent }] });
});

test("on every page markup stays text, axe finds nothing serious in either theme, and a phone needs no sideways scroll", {
  timeout: 120_000,
}, async () => {
  const markup = (where: string): string => `<img src=x onerror=alert(1) class=${where}><script>alert(1)</script>`;
  const dlq = markup("queue");
  const headers = parked(markup("error"), {
    "lazaret-parked-in": dlq,
    [markup("name")]: markup("header"),
    long: "x".repeat(300),
  });
  const body = JSON.stringify({ note: markup("body") });
  const v = await shop([{ body, messageId: markup("id"), headers }], dlq);
  await v.ch.assertQueue(markup("loser"), { deadLetterExchange: "gone" });
  const served = await serveShop(v, 1, { dlq });
  const page = await signedIn(served);
  const faults: string[] = [];
  const check = async (name: string, ...texts: string[]): Promise<void> => {
    for (const text of texts) await sees(page, text);
    expect(await page.locator('img[src="x"], body script').count(), name).toBe(0);
    faults.push(...(await faultsOf(page, name)));
  };

  await check("overview", `1 dead letter in ${dlq}`, "has 1 open dead letter");
  await link(page, "Open this failure").click();
  await check("failures", markup("error"), markup("body"), "Last 24 hours");
  const [download] = await Promise.all([page.waitForEvent("download"), link(page, "Export group").click()]);
  expect(await readFile(await download.path(), "utf8")).toContain(markup("id"));
  await button(page, "Replay group").click();
  await check("plan", "1 message will go");
  await page.keyboard.press("Escape");
  await link(page, markup("id")).click();
  await check("message", ...["id", "error", "body", "name", "header"].map(markup));
  await link(page, "Topology").click();
  await check("topology", markup("loser"), "no such exchange");
  expect(await page.locator(".edge.loses").count()).toBe(2);
  await link(page, "Decoder").click();
  await page.getByLabel("Headers or messages").fill(JSON.stringify(headers));
  await button(page, "Explain").click();
  await page.getByRole("region", { name: "Journey" }).getByText(markup("error")).waitFor();
  await check("decoder");
  await visit(page, "/activity", { tab: "alerts" });
  await check("activity", "has 1 open dead letter");
  await button(page, "Sign out").click();
  await check("sign-in", "Sign in to Lazaret");
  expect(faults).toEqual([]);

  const policy = (await fetch(served.home)).headers.get("content-security-policy");
  expect(policy).toMatch(/default-src 'none'.*script-src 'self';/);
  expect(policy).not.toContain("unsafe");
});

test("an operator resumes an archiver that a broken link has stopped, and a viewer cannot", async () => {
  const v = await vhost();
  await v.ch.assertQueue(DLQ, { arguments: { "x-queue-type": "quorum", "x-delivery-limit": 3 } });
  await fill(v, DLQ, ["large"], { bytes: 2 ** 21 });
  const line = await proxy(v.url);
  line.breakAfter(2 ** 20);
  const served = await serve({ url: line.url, managementUrl: v.managementUrl, vhosts: [{ archive: [DLQ] }] });
  const [viewer, page] = await Promise.all([signedIn(served, "viewer"), signedIn(served)]);
  await sees(viewer, "An operator can then resume.");
  expect(await button(viewer, "Resume archiving").count()).toBe(0);
  await sees(page, "Archiving orders.dlq has stopped.");
  expect(await faultsOf(page, "stopped")).toEqual([]);

  line.breakAfter(Infinity);
  await button(page, "Resume archiving").click();
  await button(page, "Resume archiving").waitFor({ state: "detached" });
  await until(async () => (await served.get<{ messages: unknown[] }>(`messages?queue=${DLQ}`)).messages.length > 0);
  await visit(page, "/failures", { vhost: v.name, queue: DLQ });
  await expectRows(page, ["large"]);
});
