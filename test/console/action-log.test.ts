import { readFile } from "node:fs/promises";
import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { button, DLQ, faultsOf, letters, link, openShop, sees, signedIn, visit } from "./support.js";

slowTest(
  "an operator notes a ticket and is asked for reasons, and an auditor filters and exports the log",
  async () => {
    const { v, served, page } = await openShop(letters(3), { requireReason: [{ queues: [DLQ] }] });
    const prompt = page.getByRole("dialog", { name: "This change needs a reason" });
    const give = async (reason: string) => {
      await prompt.getByLabel("Reason").fill(reason);
      await button(prompt, "Go ahead").click();
    };
    await visit(page, "/failures", { vhost: v.name, queue: DLQ });
    await page
      .getByRole("link", { name: /group [\da-f]{8}/ })
      .first()
      .click();
    await button(page, "Add a note").click();
    await page
      .getByPlaceholder("A ticket's link")
      .fill("See https://tickets.example.com/17. Not javascript:alert(1) <b>x</b>");
    await button(page, "Save").click();
    await button(prompt, "Cancel").click();
    await sees(page, "This needs a reason, so nothing was changed.");
    await button(page, "Save").click();
    await give("Handed over");
    await sees(page, "<b>x</b>");
    const links = page.locator(".group-note a");
    expect([await links.count(), await links.getAttribute("href")]).toEqual([1, "https://tickets.example.com/17"]);
    const faults = await faultsOf(page, "note");

    await button(page, /^Discard /)
      .first()
      .click();
    await page.getByText("Add a reason").click();
    await page.getByLabel("Reason").fill("Test orders");
    await button(page.getByRole("dialog"), "Discard").click();
    await button(page, "Undo").click();
    await give("They were real");
    await sees(page, "Restored 3 messages.");

    const auditor = await signedIn(served, "viewer");
    await visit(auditor, "/activity", { tab: "log" });
    await sees(auditor, "Reason: They were real");
    faults.push(...(await faultsOf(auditor, "log")));
    await auditor.getByLabel("Kind").fill("discard");
    await auditor.getByLabel("Person").fill("the-operator");
    await button(auditor, "Apply").click();
    await auditor.waitForURL(/actor=the-operator&kind=discard/);
    await auditor.reload();
    await sees(auditor, "Reason: Test orders");
    expect(await auditor.locator(".entries > li").count()).toBe(1);
    const [download] = await Promise.all([auditor.waitForEvent("download"), link(auditor, "Export CSV").click()]);
    expect((await readFile(await download.path(), "utf8")).trimEnd().split("\r\n").slice(1)).toEqual([
      expect.stringContaining('"Test orders"'),
      expect.stringContaining('"end-of-export",,,1'),
    ]);
    expect(faults).toEqual([]);
  },
);
