import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { DLQ, faultsOf, letters, sees, serveShop, shop, signedIn, useChromium, visit } from "./support.js";

useChromium();

slowTest("a group's page shows its factors, and a click applies one as the filter", async () => {
  const bodyOf = (n: number) => (n < 30 ? { currency: "CHF", customer: "a" } : { currency: "EUR" });
  const dead = [
    ...letters(45).map((letter, n) => ({ ...letter, body: JSON.stringify(bodyOf(n)) })),
    ...letters(40, "other", "Timeout").map((letter) => ({ ...letter, body: '{"currency":"EUR","customer":"a"}' })),
  ];
  const served = await serveShop(await shop(dead), dead.length);
  const { groups } = await served.get<{ groups: { id: string }[] }>(`groups?queue=${DLQ}`);
  const page = await signedIn(served);
  await visit(page, "/failures", { queue: DLQ, group: groups[0].id });
  await sees(page, "15 of 45 (33%) have no body.customer");
  await page.getByRole("link", { name: '30 of 45 (67%) have body.currency == "CHF"' }).click();
  await sees(page, "and only what matches");
  expect(new URLSearchParams(page.url().split("?")[1]).get("where")).toBe('body.currency == "CHF"');
  const folder = process.env.LAZARET_TEST_SCREENSHOTS;
  if (folder) await page.screenshot({ path: `${folder}/factors.png` });
  expect(await faultsOf(page, "factors")).toEqual([]);
});
