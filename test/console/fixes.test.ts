import { expect } from "vitest";
import { slowTest } from "../support/slow.js";
import { letters, sees, serveShop, shop, signedIn, visit } from "./support.js";

slowTest("a finding says what its fix changes and gives one command, and repeated information is folded", async () => {
  const v = await shop(letters(1));
  await v.ch.assertQueue("typo", { deadLetterExchange: "gone" });
  const page = await signedIn(await serveShop(v, 1));
  await visit(page, "/topology");
  await sees(page, 'The fix declares topic exchange "gone"');
  await sees(page, `lazaret audit --vhost ${v.name} --fix dlx-missing:typo`);
  await sees(page, "Also found in 1 other queue");
  expect(await page.getByText("curl").count()).toBe(0);
});
