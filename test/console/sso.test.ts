import { request as forward } from "node:http";
import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { CLIENT, employee, identityProvider, listening } from "../support/oidc.js";
import { newDatabase } from "../support/postgres.js";
import { slowTest } from "../support/slow.js";
import { button, faultsOf, letters, sees, serveShop, shop, TOKENS, tab } from "./support.js";

const SIGN_IN = "Sign in with your company account";
const ANN = "sso:ann@example.com";
const ACCOUNTS = { ann: employee("ann", ["sre"]), cy: employee("cy", ["chess"]) };
const ssoOf = ({ issuer }: { issuer: string }) => ({ issuer, ...CLIENT, groups: [{ group: "sre", role: "operator" }] });

async function setUp({ sso = {}, isDown = false, ...settings } = {}) {
  const provider = await identityProvider(ACCOUNTS);
  provider.isDown = isDown;
  const served = await serveShop(await shop(letters(1)), 1, { sso: { ...ssoOf(provider), ...sso }, ...settings });
  provider.register(served.home);
  const page = await tab("http://");
  await page.goto(`${served.home}#/message?id=1`);
  return { ...served, provider, page };
}

async function enter(page: Page, account: string): Promise<void> {
  await page.getByLabel("Account").fill(account);
  await page.keyboard.press("Enter");
}

async function signIn(page: Page, account: string): Promise<void> {
  await button(page, SIGN_IN).click();
  await enter(page, account);
}

const statusOf = (page: Page) => page.evaluate(async () => (await fetch("api/session")).status);

test("behind a path prefix, a deep link survives signing in, and signing out ends the session", async () => {
  const { page, home } = await setUp({ pathPrefix: "/ops/lazaret" });
  await signIn(page, "ann");
  await sees(page, "order 0 could not be charged");
  await sees(page, ANN);
  expect(page.url()).toBe(`${home}#/message?id=1`);
  const cookies = await page.context().cookies(`${home}api/session`);
  expect(cookies).toMatchObject([{ path: "/ops/lazaret/api", httpOnly: true, sameSite: "Strict" }]);

  await button(page, "Sign out").click();
  await button(page, SIGN_IN).waitFor();
  await page.context().addCookies(cookies);
  expect(await statusOf(page)).toBe(401);
});

slowTest("somebody with no matching group is told so", async () => {
  const { page, home } = await setUp();
  await signIn(page, "cy");
  await sees(page, "None of your groups has a role in Lazaret.");
  expect([page.url(), await statusOf(page)]).toEqual([`${home}#/message?id=1`, 401]);
  expect(await faultsOf(page, "refusal")).toEqual([]);
});

slowTest("a wrong state is refused, and the next try works", async () => {
  const { page, provider } = await setUp();
  const asked = page.waitForRequest((request) => request.url().startsWith(`${provider.issuer}/auth?`));
  await button(page, SIGN_IN).click();
  const url = new URL((await asked).url());
  await page.getByLabel("Account").waitFor();
  url.searchParams.set("state", "wrong");
  await page.goto(url.href);
  await enter(page, "ann");
  await sees(page, "This sign-in was not started in this browser");
  expect(await statusOf(page)).toBe(401);
  await button(page, SIGN_IN).click();
  await sees(page, "order 0 could not be charged");
});

slowTest("a code works once", async () => {
  const { page, home } = await setUp();
  await button(page, SIGN_IN).click();
  await page.getByLabel("Account").waitFor();
  const pending = await page.context().cookies(`${home}api/session`);
  const returned = page.waitForRequest((request) => request.url().startsWith(`${home}?code=`));
  await enter(page, "ann");
  await button(page, "Sign out").click();
  await button(page, SIGN_IN).waitFor();
  await page.goto((await returned).url());
  await sees(page, "or is already over");
  await page.context().addCookies(pending);
  await page.goto((await returned).url());
  await sees(page, "Its code has expired or was used before.");
  expect(await statusOf(page)).toBe(401);
});

slowTest("an expired ID token is refused", async () => {
  const { page, provider } = await setUp();
  provider.sendsExpiredTokens = true;
  await signIn(page, "ann");
  await sees(page, "ID token has expired");
  expect(await statusOf(page)).toBe(401);
});

slowTest("while the provider is down, the service starts and tokens work", async () => {
  const { page, provider } = await setUp({ isDown: true });
  await button(page, SIGN_IN).click();
  await sees(page, "The identity provider cannot be reached");
  await page.getByLabel("Or use a token").fill(TOKENS.viewer);
  await button(page, "Sign in").click();
  await sees(page, "the-viewer");
  await button(page, "Sign out").click();

  provider.isDown = false;
  await signIn(page, "ann");
  await sees(page, ANN);
  provider.isDown = true;
  await page.reload();
  await sees(page, "order 0 could not be charged");
});

slowTest("a sign-in starts on one instance and ends on another, behind a proxy that strips its prefix", async () => {
  const provider = await identityProvider(ACCOUNTS);
  const homes: string[] = [];
  const { port } = await listening((request, response) => {
    const { method, headers, url = "" } = request;
    const home = homes[url.endsWith("/sso-finish") ? 1 : 0];
    const onward = forward(`${home}${url.replace("/lazaret/", "")}`, { method, headers }, (answer) => {
      answer.pipe(response.writeHead(answer.statusCode ?? 502, answer.headers));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const publicUrl = `http://127.0.0.1:${port}/lazaret`;
  const [v, settings] = [await shop(letters(1)), { db: await newDatabase(), publicUrl, sso: ssoOf(provider) }];
  for (const _ of ["first", "second"]) homes.push((await serveShop(v, 1, settings)).home);
  provider.register(`${publicUrl}/`);

  // Somebody who has come to an instance's own address is taken to the public one first.
  const page = await tab("http://");
  await page.goto(`${homes[1]}#/message?id=1`);
  await signIn(page, "ann");
  await sees(page, "order 0 could not be charged");
  expect(page.url()).toBe(`${publicUrl}/#/message?id=1`);
  await button(page, "Sign out").click();
  await button(page, SIGN_IN).waitFor();
});

slowTest("a session ends after its length, also for a browser that keeps the cookie", async () => {
  const { page, home } = await setUp({ sso: { sessionLength: "6s" } });
  await signIn(page, "ann");
  await sees(page, ANN);
  const cookies = await page.context().cookies(`${home}api/session`);
  await page.context().addCookies(cookies.map((cookie) => ({ ...cookie, expires: -1 })));
  await button(page, SIGN_IN).waitFor();
  expect([page.url(), await statusOf(page)]).toEqual([`${home}#/message?id=1`, 401]);
});
