import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { button, DLQ, faultsOf, letters, openShop, picture, sees, signedIn, visit } from "./support.js";

slowTest("an operator sees the rules, makes a dry run, pauses one, and finds a message's next try", async () => {
  const replayRules = [
    { name: "timeouts", queues: [DLQ], where: 'failure.errorType == "Timeout"', delays: ["10m", "1h"], rate: 50 },
    { name: "the-rest", queues: [DLQ], delays: ["6h"] },
  ];
  const { served, page } = await openShop([...letters(3, "slow", "Timeout"), ...letters(2)], { replayRules });
  await visit(page, "/activity", { tab: "rules" });
  const row = page.getByRole("row", { name: /^timeouts/ });
  await button(row, "Dry run").click();
  await sees(row, "0 messages are due now, 3 later");
  await button(row, "Pause").click();
  await button(row, "Resume").waitFor();
  expect(await row.locator('[data-label="Waiting"]').textContent()).toBe("3");
  expect(await row.locator("code").allTextContents()).toEqual([`where ${replayRules[0].where}`]);
  await picture(page, "rules");
  expect(await faultsOf(page, "rules")).toEqual([]);

  const { messages } = await served.get<{ messages: { id: string }[] }>(`messages?queue=${DLQ}&search=Timeout`);
  await visit(page, "/message", { id: messages[0].id });
  await sees(page, 'Attempt 1 of 2, by the rule "timeouts". The rule is paused');
  await picture(page, "next-try");

  const viewer = await signedIn(served, "viewer");
  await visit(viewer, "/activity", { tab: "rules" });
  await sees(viewer, "paused");
  expect(await button(viewer, /Pause|Resume/).count()).toBe(0);
});
