import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { parked } from "../server/letters.js";
import { brokerThatIsDown } from "../server/service.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import {
  button,
  DLQ,
  expectRows,
  letters,
  link,
  openShop,
  sees,
  serve,
  serveShop,
  shop,
  signedIn,
  startPlainly,
  visit,
} from "./support.js";

async function apply(page: Page, label: string, text: string): Promise<void> {
  await page.getByRole("textbox", { name: label, exact: true }).fill(text);
  await button(page, "Apply").click();
}

test("a search finds what is there, counts it, and says what it left out", async () => {
  const headers = parked("late", { "lazaret-failed-at": "2026-01-31T00:30:00Z" });
  const v = await shop([{ body: "{}", messageId: "early", headers }, ...letters(3), ...letters(2, "refund")]);
  await v.ch.assertQueue("typo", { deadLetterExchange: "gone" });
  const page = await signedIn(await serveShop(v, 6), "operator", { timezoneId: "Asia/Tokyo" });
  await visit(page, "/failures", { queue: DLQ });
  await apply(page, "Search", "refund-1 ");
  await expectRows(page, ["refund-1"]);
  await sees(page, "1 match in 6 open messages");

  await visit(page, "/failures", { queue: DLQ, search: "early", since: "2026-01-31 09:00" });
  await expectRows(page, ["early"]);
  expect(await page.getByRole("textbox", { name: "Since" }).inputValue()).toBe("2026-01-31T09:00+09:00");

  await visit(page, "/failures", { queue: DLQ, where: 'routingKey == "order.created"' });
  await sees(page, "Only open messages were searched");
  await link(page, "discarded").waitFor();
  await link(page, 'failure.originalRoutingKey == "order.created"').click();
  await sees(page, "6 matches in 6 open messages");

  await apply(page, "Filter", "body.total > 0");
  await sees(page, "does not apply to them: 1");
  await button(page, "Discard all that match").click();
  await sees(page, "This discards 3 messages that match");
  await button(page, "Discard").click();
  await sees(page, "Discarded 3 messages");

  await visit(page, "/topology", { queue: "TYPO " });
  await sees(page, "no such exchange");
  await page.getByLabel("Find a queue").fill("absent");
  await sees(page, "No queue has such a name, so no finding is shown");
});

slowTest("a selection never turns into all, and leaving as a poll arrives leaves", async () => {
  const { served, page } = await openShop(letters(3), { keep: "watch" });
  const colleague = await signedIn(served, "viewer");
  await link(page, DLQ).click();
  await button(page, "Take a safe look").click();
  await page.getByLabel("Select order-1").check();
  await link(page, "order-1").click();
  await link(page, "Back to the list").click();
  await button(page, "Replay 1 selected").waitFor();

  await link(colleague, DLQ).click();
  await button(colleague, "Look again").click();
  await sees(page, "no longer shows 1 message that you ticked");
  expect(await button(page, /^Replay/).count()).toBe(0);
  await button(page, "Clear the selection").click();
  await button(page, "Replay all").waitFor();

  // pushState changes the address without its event, which holds open the moment between the two.
  await page.evaluate(() => history.pushState(null, "", "#/decoder"));
  for (const _ of ["arrives", "has been drawn"]) await page.waitForResponse(/api\/queues/);
  await page.evaluate(() => dispatchEvent(new HashChangeEvent("hashchange")));
  await page.getByRole("heading", { name: "Decoder" }).waitFor();
});

slowTest("a watched queue's figures say what they are, and a paused replay can be looked at", async () => {
  const { v, page } = await openShop([...letters(70, "card", "CardError"), ...letters(1130)], { keep: "watch" });
  await sees(page, "The oldest has waited at least");
  await link(page, DLQ).click();
  await button(page, "Take a safe look").click();
  await apply(page, "Search", "order-1129");
  await sees(page, "and not the other 200 in the queue");
  await link(page, "Overview").click();
  await sees(page, "930 × TypeError");
  await sees(page, "Counted in the first 1,000, at the last look");

  await link(page, DLQ).click();
  await button(page, "Replay all").click();
  await page.getByLabel("Messages a second").fill("4");
  await startPlainly(page, "1,200 messages");
  await until(() => v.depth("orders"));
  await visit(page, "/failures", { queue: DLQ });
  await sees(page, "It holds messages that a look would miss");
  await link(page, /^Go to replay/).click();
  await button(page, "Pause").click();
  await sees(page, /^Paused after/);
  await link(page, "Overview").click();
  await sees(page, "Open the queue for a look");
  await link(page, DLQ).click();
  await button(page, "Take a safe look").click();
  await sees(page, "saw 1,000 of");
  await sees(page, `saw 1,000 of ${(1200 - (await v.depth("orders"))).toLocaleString("en")} messages`);
});

test("with the broker down, a link to a queue says so", async () => {
  const page = await signedIn(await serve({ url: await brokerThatIsDown() }));
  await visit(page, "/failures", { vhost: "shop", queue: DLQ });
  await sees(page, "This queue cannot be seen until the broker answers");
});
