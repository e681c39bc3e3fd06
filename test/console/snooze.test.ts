import { expect } from "vitest";
import { receiver } from "../alerts/fixtures.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { button, DLQ, faultsOf, letters, sees, serveShop, shop, signedIn, useChromium, visit } from "./support.js";

useChromium();

slowTest("an operator snoozes an alert and ends the snooze, and sees an alert that no channel takes", async () => {
  const [v, hook] = [await shop(letters(2)), await receiver()];
  await v.ch.assertQueue("mail.dlq");
  v.ch.sendToQueue("mail.dlq", Buffer.from("{}"));
  await v.ch.waitForConfirms();
  const alerts = { channels: [{ ...hook.webhook("orders"), queues: ["orders.*"] }] };
  const served = await serveShop(v, 2, { alerts, vhosts: [{ archive: [DLQ, "mail.dlq"] }] });
  const folder = process.env.LAZARET_TEST_SCREENSHOTS;
  const page = await signedIn(served);
  await sees(page, "No channel takes this alert");
  await until(() => hook.requests.length === 1);
  const entry = page.locator(".entries > li", { hasText: DLQ });
  await button(entry, "Snooze").click();
  await page.getByLabel("Reason").fill("<b>The fix</b> ships at noon");
  if (folder) await page.screenshot({ path: `${folder}/snooze-dialog.png` });
  expect(await faultsOf(page, "snooze dialog")).toEqual([]);
  await button(page.getByRole("dialog"), "Snooze").click();
  await sees(entry, "by the-operator: <b>The fix</b> ships at noon");
  if (folder) await page.screenshot({ path: `${folder}/snoozed.png` });
  expect(await faultsOf(page, "snoozed")).toEqual([]);

  const viewer = await signedIn(served, "viewer");
  await visit(viewer, "/activity", { tab: "alerts" });
  await sees(viewer, "snoozed");
  expect(await button(viewer, /snooze/i).count()).toBe(0);

  await button(entry, "End snooze").click();
  await until(() => hook.requests.length === 2);
  expect(hook.told()).toEqual(Array(2).fill(`firing open ${DLQ}`));
});
