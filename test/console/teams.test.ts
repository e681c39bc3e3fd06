import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { declare, park, SHOP_DLQ, ZEBRA_DLQ } from "../teams/company.js";
import { button, faultsOf, picture, rows, sees, serve, signedIn, TOKENS, visit } from "./support.js";

slowTest("somebody who is an operator here and a viewer there has actions only on their own queues", async () => {
  const v = await vhost();
  const dlqs = [SHOP_DLQ, ZEBRA_DLQ, "hidden.dlq"];
  for (const dlq of dlqs) {
    const queue = dlq.replace(".dlq", "");
    await declare(v, queue);
    await park(v, dlq, queue, `${queue}-1`);
  }
  await declare(v, "shop.guest", "hidden.dlq");
  const roles = [
    { role: "operator", queues: ["shop.*"] },
    { role: "viewer", queues: ["zebra.*"] },
  ];
  const served = await serve({
    url: v.url,
    managementUrl: v.managementUrl,
    vhosts: [{ archive: dlqs }],
    masks: { fields: ["card"] },
    replayRules: dlqs.map((dlq) => ({ name: dlq.split(".")[0], queues: [dlq], where: "false", delays: ["1h"] })),
    tokens: [
      { name: "admin", role: "operator", token: TOKENS.operator },
      { name: "mixed", roles, token: TOKENS.viewer },
    ],
  });
  await until(async () => (await served.get<{ total: number }>("find?search=failed")).total === 3, "three letters");
  const page = await signedIn(served, "viewer");
  await sees(page, ZEBRA_DLQ);
  await sees(page, "operator of some queues");
  expect(await page.locator("body").textContent()).not.toContain("hidden");
  expect(await faultsOf(page, "overview")).toEqual([]);

  const actions = button(page, /^(Replay|Discard|Edit)\b/);
  for (const [queue, id, isOwn] of [
    [SHOP_DLQ, "shop.orders-1", true],
    [ZEBRA_DLQ, "zebra.pay-1", false],
  ] as const) {
    await visit(page, "/failures", { vhost: v.name, queue });
    const row = rows(page).filter({ hasText: id });
    await row.waitFor();
    expect((await actions.count()) > 0, queue).toBe(isOwn);
    expect((await page.getByRole("checkbox").count()) > 0, queue).toBe(isOwn);
    await row.click();
    await page.getByRole("heading", { name: "Body" }).waitFor();
    expect((await actions.count()) > 0, queue).toBe(isOwn);
    expect((await page.locator("main").textContent())?.includes("4111-secret"), queue).toBe(isOwn);
  }

  await visit(page, "/activity", { tab: "rules" });
  await button(page.getByRole("row", { name: /^shop/ }), "Pause").waitFor();
  await page.getByRole("row", { name: /^zebra/ }).waitFor();
  expect(await button(page, "Pause").count()).toBe(1);

  await visit(page, "/topology");
  await sees(page, "another team's queue");
  expect(await page.locator("body").textContent()).not.toContain("hidden");
  await picture(page, "teams-topology");
});
