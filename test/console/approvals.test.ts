import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { button, DLQ, faultsOf, letters, link, openShop, picture, sees, signedIn, TOKENS, visit } from "./support.js";

slowTest("one person asks for an edit, a discard and a replay, and another decides", async () => {
  const tokens = [
    { name: "ann", role: "operator", token: TOKENS.operator },
    { name: "bob", role: "operator", token: TOKENS.viewer },
  ];
  const { v, served, page: ann } = await openShop(letters(3), { tokens, approvals: [{ queues: [DLQ] }] });
  const bob = await signedIn(served, "viewer");

  async function ask(action: string, submit: string, title: string): Promise<void> {
    await sees(ann.getByRole("dialog"), `This ${action} needs an approval.`);
    await picture(ann, `ask-${action}`);
    await button(ann.getByRole("dialog"), submit).click();
    await sees(ann, "This waits for a second person.");
    await button(ann, "Withdraw").waitFor();
    expect(await button(ann, /Approve/).count()).toBe(0);
    await link(bob, "Approvals 1").click();
    await link(bob, title).waitFor();
    await picture(bob, "approvals");
    await link(bob, title).click();
    await link(bob, "order-0").waitFor();
    await picture(bob, `approve-${action}`);
  }

  await visit(ann, "/message", { id: "1" });
  await button(ann, "Edit").click();
  await ann.getByRole("textbox", { name: "Body" }).fill('{"total":99}');
  await ask("edit", "Ask to save", `Edit 1 message in ${DLQ}`);
  expect(await bob.locator("ins").textContent()).toContain('"total": 99');
  await button(bob, "Approve and edit").click();
  await link(ann, "See the message").click();

  await button(ann, /^Discard/).click();
  await ask("discard", "Ask to discard", `Discard 1 message from ${DLQ}`);
  await bob.getByLabel("Reason").fill("It was paid for");
  await button(bob, "Reject").click();
  await sees(ann, "It was paid for");

  await visit(ann, "/message", { id: "1" });
  await button(ann, /^Replay/).click();
  await ann.getByLabel("Send a canary first").uncheck();
  await ask("replay", "Ask to replay 1 message", `Replay 1 message from ${DLQ}`);
  await sees(bob, "to queue");
  expect(await faultsOf(bob, "approval")).toEqual([]);
  expect((await v.ch.checkQueue("orders")).messageCount).toBe(0);
  await button(bob, "Approve and replay").click();
  await until(async () => (await v.ch.checkQueue("orders")).messageCount === 1, "the replay");
  expect(String((await v.ch.get("orders")).content)).toBe('{"total":99}');
});
