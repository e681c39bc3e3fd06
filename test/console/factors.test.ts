import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { DLQ, faultsOf, letters, openShop, picture, sees, visit } from "./support.js";

slowTest("a group's page shows its factors, and a click applies one as the filter", async () => {
  const bodyOf = (n: number) => (n < 30 ? { currency: "CHF", customer: "a" } : { currency: "EUR" });
  const dead = [
    ...letters(45).map((letter, n) => ({ ...letter, body: JSON.stringify(bodyOf(n)) })),
    ...letters(40, "other", "Timeout").map((letter) => ({ ...letter, body: '{"currency":"EUR","customer":"a"}' })),
  ];
  const { served, page } = await openShop(dead);
  const { groups } = await served.get<{ groups: { id: string }[] }>(`groups?queue=${DLQ}`);
  await visit(page, "/failures", { queue: DLQ, group: groups[0].id });
  await sees(page, "15 of 45 (33%) have no body.customer");
  await page.getByRole("link", { name: '30 of 45 (67%) have body.currency == "CHF"' }).click();
  await sees(page, "and only what matches");
  expect(new URLSearchParams(page.url().split("?")[1]).get("where")).toBe('body.currency == "CHF"');
  await picture(page, "factors");
  expect(await faultsOf(page, "factors")).toEqual([]);
});
