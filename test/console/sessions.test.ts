import { join } from "node:path";
import { expect } from "vitest";
import { parked } from "../server/letters.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { button, DLQ, letters, link, openShop, sees, serveShop, shop, TOKENS, tab, visit } from "./support.js";

slowTest("a sign-in or sign-out in one tab clears the others", async () => {
  const dead = { body: '{"email":"ann@example.com"}', headers: parked("no ann@example.com") };
  const { served, page: first } = await openShop([dead], { masks: { fields: ["email"] } });
  await visit(first, "/message", { id: "1" });
  await sees(first, "ann@example.com");
  const second = await first.context().newPage();
  await second.goto(`${served.home}#/sign-in?token=${TOKENS.viewer}`);
  await sees(first, "viewer, masked");
  expect(await first.content()).not.toContain("ann@example.com");
  await sees(first, "no [masked]");
  expect(await button(first, /Edit|Discard/).count()).toBe(0);
  await button(second, "Sign out").click();
  await sees(first, "Sign in to Lazaret");
});

slowTest("two services on one host keep their own sessions", async () => {
  const v = await shop([]);
  const [a, b] = [await serveShop(v, 0), await serveShop(v, 0)];
  const page = await tab("http://127.0.0.1/");
  await page.goto(`${a.home}#/sign-in?token=${TOKENS.operator}`);
  await sees(page, "the-operator");
  await page.goto(`${b.home}#/sign-in?token=${TOKENS.viewer}`);
  await sees(page, "the-viewer");
  await page.goto(a.home);
  await sees(page, "the-operator");
});

slowTest("a page whose first read failed recovers after a restart, still signed in", async () => {
  const db = join(tempFolder(), "archive.db");
  const { v, served, page } = await openShop(letters(2), { db });
  await sees(page, `2 dead letters in ${DLQ}`);
  await served.close();
  await visit(page, "/message", { id: "1" });
  await button(page, "Try again").waitFor();
  await serveShop(v, 2, { db, port: Number(new URL(served.home).port) });
  await sees(page, "order 0 could not be charged");

  await page.route("**/api/**", (route) => route.abort());
  await page.reload();
  await sees(page, "The console cannot start.");
  await page.unroute("**/api/**");
  await link(page, "Overview").waitFor();
});

slowTest("a service that hangs is reported, and the page recovers", async () => {
  const { page } = await openShop(letters(2));
  await sees(page, `2 dead letters in ${DLQ}`);
  let hangs = true;
  await page.route("**/api/**", (route) => (hangs ? undefined : route.continue()));
  await sees(page, "This page was last updated");
  hangs = false;
  await page.getByText("This page was last updated").waitFor({ state: "hidden" });
});
