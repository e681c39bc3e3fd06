import { expect } from "vitest";
import { receiver } from "../alerts/fixtures.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { button, DLQ, faultsOf, letters, picture, sees, serveShop, shop, signedIn, visit } from "./support.js";

slowTest("an operator snoozes an alert and ends the snooze, and sees an alert that no channel takes", async () => {
  const [v, hook] = [await shop(letters(2)), await receiver()];
  await v.ch.assertQueue("mail.dlq");
  v.ch.sendToQueue("mail.dlq", Buffer.from("{}"));
  await v.ch.waitForConfirms();
  const alerts = { channels: [{ ...hook.webhook("orders"), queues: ["orders.*"] }] };
  const served = await serveShop(v, 2, { alerts, vhosts: [{ archive: [DLQ, "mail.dlq"] }] });
  const page = await signedIn(served);
  await sees(page, "No channel takes this alert");
  await until(() => hook.requests.length === 1);
  const entry = page.locator(".entries > li", { hasText: DLQ });
  await button(entry, "Snooze").click();
  await page.getByLabel("Reason").fill("<b>The fix</b> ships at noon");
  await picture(page, "snooze-dialog");
  expect(await faultsOf(page, "snooze dialog")).toEqual([]);
  await button(page.getByRole("dialog"), "Snooze").click();
  await sees(entry, "by the-operator: <b>The fix</b> ships at noon");
  await picture(page, "snoozed");
  expect(await faultsOf(page, "snoozed")).toEqual([]);

  const viewer = await signedIn(served, "viewer");
  await visit(viewer, "/activity", { tab: "alerts" });
  await sees(viewer, "snoozed");
  expect(await button(viewer, /snooze/i).count()).toBe(0);

  await button(entry, "End snooze").click();
  await until(() => hook.requests.length === 2);
  expect(hook.told()).toEqual(Array(2).fill(`firing open ${DLQ}`));
});
