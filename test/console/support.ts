import { pathToFileURL } from "node:url";
import type { Options } from "amqplib";
import axe from "axe-core";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";
import { parked } from "../server/letters.js";
import { caller } from "../server/service.js";
import { built } from "../support/child.js";
import { launchChromium } from "../support/chromium.js";
import { newDatabase } from "../support/postgres.js";
import { until } from "../support/until.js";
import { type Vhost, vhost } from "../support/vhost.js";

export const DLQ = "orders.dlq";
export const TOKENS = { operator: "operator-0123456789abcdef", viewer: "viewer-0123456789abcdef" };
export const PHONE = { width: 360, height: 740 };
const PATIENCE_MS = 30_000;

let browser: Browser;

// Each test file that imports this one gets one browser. The first run on a machine downloads it.
beforeAll(async () => {
  browser = await launchChromium();
}, 300_000);
afterAll(() => browser?.close());

export interface Letter extends Options.Publish {
  body: string | Buffer;
}

/** `count` dead letters of one failure group, with the ids `${name}-0` and so on. */
export function letters(count: number, name = "order", errorType = "TypeError"): Letter[] {
  return Array.from({ length: count }, (_, n) => ({
    body: JSON.stringify({ total: n }),
    messageId: `${name}-${n}`,
    headers: parked(`${name} ${n} could not be charged`, { "lazaret-error-type": errorType }),
  }));
}

/** A vhost whose queue "orders" has parked `dead` in `dlq`. */
export async function shop(dead: Letter[], dlq = DLQ): Promise<Vhost> {
  const v = await vhost();
  await v.ch.assertQueue(dlq);
  await v.ch.assertQueue("orders", { deadLetterExchange: "", deadLetterRoutingKey: dlq });
  for (const { body, ...properties } of dead) v.ch.sendToQueue(dlq, Buffer.from(body), properties);
  await v.ch.waitForConfirms();
  return v;
}

export interface Served {
  /** The console's address, with its last slash. */
  home: string;
  /** Reads the API as an operator. */
  get<Reply>(path: string): Promise<Reply>;
  close(): Promise<void>;
}

/** The built service, which has the built console beside it. `settings` are keys of its config. */
export async function serve(settings: Record<string, unknown>): Promise<Served> {
  const load = <Module>(file: string): Promise<Module> => import(pathToFileURL(built(file)).href);
  const { configSchema } = await load<typeof import("../../src/server/config/config.js")>("server/config/config.js");
  const { startService } = await load<typeof import("../../src/server/service.js")>("server/service.js");
  const tokens = Object.entries(TOKENS).map(([role, token]) => ({ name: `the-${role}`, role, token }));
  const defaults = { port: 0, db: await newDatabase(), tokens, logLevel: "silent", pollInterval: "300ms" };
  const config = configSchema.parse({ ...defaults, ...settings });
  const service = await startService(config, { log: { write: () => {} } });
  let closed: Promise<void> | undefined;
  const close = (): Promise<void> => {
    closed ??= service.close();
    return closed;
  };
  onTestFinished(close);
  const home = `${new URL(service.url).origin}${config.pathPrefix}/`;
  const headers = { authorization: `Bearer ${TOKENS.operator}` };
  return { home, close, get: async (path) => (await fetch(`${home}api/${path}`, { headers })).json() };
}

/** Calls the API as an operator. */
export function apiOf({ home }: Pick<Served, "home">): ReturnType<typeof caller> {
  return caller(`${home}api/`, TOKENS.operator);
}

/** Keys of the service's config, with the DLQ's name and whether it is archived or watched. */
type ShopSettings = Record<string, unknown> & { dlq?: string; keep?: "archive" | "watch" };

/** Serves a shop, once its `count` dead letters are counted where they belong. */
export async function serveShop(
  { url, managementUrl }: Pick<Vhost, "url" | "managementUrl">,
  count: number,
  { dlq = DLQ, keep = "archive", ...settings }: ShopSettings = {},
): Promise<Served> {
  const served = await serve({ url, managementUrl, vhosts: [{ [keep]: [dlq] }], ...settings });
  await until(async () => {
    const { queues } = await served.get<{ queues: Record<string, unknown>[] }>("queues");
    const queue = queues.find(({ name }) => name === dlq);
    return queue?.open === count && queue[keep === "archive" ? "inArchive" : "inBroker"] === count;
  }, `${count} dead letters to be counted`);
  return served;
}

/** A tab that fails its test if a script throws, the content security policy is broken, or anything but `home` is asked. */
export async function tab(home: string, options: BrowserContextOptions = {}): Promise<Page> {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const faults: string[] = [];
  context.on(
    "request",
    (request) => request.url().startsWith(home.slice(0, -1)) || faults.push(`Asked ${request.url()}`),
  );
  context.on("weberror", (thrown) => faults.push(`Threw ${thrown.error().stack}`));
  context.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return context.newPage();
}

export async function signedIn(
  { home }: Served,
  role: keyof typeof TOKENS = "operator",
  options?: BrowserContextOptions,
): Promise<Page> {
  const page = await tab(home, options);
  await page.goto(`${home}#/sign-in?token=${TOKENS[role]}`);
  await page.getByRole("heading", { name: "Overview" }).waitFor();
  return page;
}

/** A shop with these dead letters, its service, and an operator's tab on the overview. */
export async function openShop(
  dead: Letter[],
  settings: ShopSettings = {},
): Promise<{ v: Vhost; served: Served; page: Page }> {
  const v = await shop(dead, settings.dlq);
  const served = await serveShop(v, dead.length, settings);
  return { v, served, page: await signedIn(served) };
}

export function visit(page: Page, path: string, params: Record<string, string> = {}): Promise<unknown> {
  return page.goto(new URL(`#${path}?${new URLSearchParams(params)}`, page.url()).href);
}

export function button(within: Page | Locator, name: string | RegExp): Locator {
  return within.getByRole("button", { name, exact: true });
}

export function link(within: Page | Locator, name: string | RegExp): Locator {
  return within.getByRole("link", { name, exact: true });
}

export function sees(within: Page | Locator, text: string | RegExp): Promise<void> {
  return within.getByText(text).filter({ visible: true }).first().waitFor();
}

/** The links of the listed messages. */
export function rows(page: Page): Locator {
  return page.locator('td.name a[href^="#/message"]');
}

export function expectRows(page: Page, ids: string[]): Promise<void> {
  return expect.poll(() => rows(page).allTextContents(), { timeout: PATIENCE_MS }).toEqual(ids);
}

/** Starts the replay whose plan is on show, without a canary. */
export async function startPlainly(page: Page, what: string): Promise<void> {
  await page.getByLabel("Send a canary first").uncheck();
  await button(page.getByRole("dialog"), `Replay ${what}`).click();
}

/** Saves a screenshot, if LAZARET_TEST_SCREENSHOTS names a folder for it. */
export async function picture(page: Page, name: string): Promise<void> {
  const folder = process.env.LAZARET_TEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/${name}.png`, fullPage: true });
}

/** Checks what is on show with axe in both themes, and for overflow on a phone. Faults start with `name`. */
export async function faultsOf(page: Page, name: string): Promise<string[]> {
  if (!(await page.evaluate("'axe' in window"))) await page.evaluate(axe.source);
  const check = async (state: string, runOnly?: string[]): Promise<string[]> => {
    const options = { preload: false, resultTypes: ["violations"], ...(runOnly && { runOnly }) };
    const { violations } = await page.evaluate<axe.AxeResults>(`axe.run(${JSON.stringify(options)})`);
    return violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}, ${state}: ${id} at ${html}`));
  };
  const faults = await check("light");
  await page.emulateMedia({ colorScheme: "dark" });
  faults.push(...(await check("dark", ["color-contrast", "link-in-text-block"])));

  const desk = page.viewportSize() ?? PHONE;
  await page.setViewportSize(PHONE);
  // Panels clip, so the page's own width would not show what sticks out of one.
  const overflowing = await page.evaluate(async () => {
    await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
    return [...document.querySelectorAll("html, dialog, .panel")]
      .filter((box) => box.scrollWidth > box.clientWidth)
      .map((box) => box.textContent.slice(0, 40));
  });
  faults.push(...overflowing.map((text) => `${name}, phone: overflows at ${text}`));
  await page.setViewportSize(desk);
  await page.emulateMedia({ colorScheme: "light" });
  return faults;
}
