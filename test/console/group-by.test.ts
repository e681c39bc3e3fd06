import { expect, test } from "vitest";
import { cli } from "../support/cli.js";
import { newDatabase } from "../support/postgres.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import type { Vhost } from "../support/vhost.js";
import {
  button,
  DLQ,
  expectRows,
  faultsOf,
  type Letter,
  letters,
  link,
  openShop,
  picture,
  sees,
  serve,
  shop,
  signedIn,
  visit,
} from "./support.js";

/** One failure group of Celery messages: t-0, t-3 and t-6 are of the task "broken", and the other six of "fixed". */
function tasks(): Letter[] {
  return letters(9).map(({ body, headers }, n) => ({
    body,
    headers: { ...headers, lang: "py", id: `t-${n}`, task: n % 3 === 0 ? "broken" : "fixed" },
  }));
}

/** Rejects the task "broken". Gives the ids that it has seen. */
async function worker(v: Vhost): Promise<string[]> {
  const ch = await v.channel();
  const seen: string[] = [];
  await ch.consume("orders", (message) => {
    if (!message) return;
    seen.push(message.properties.headers?.id);
    if (message.properties.headers?.task === "broken") ch.reject(message, false);
    else ch.ack(message);
  });
  return seen;
}

const SENT = ["t-0", "t-1", "t-2", "t-4", "t-5", "t-7", "t-8"];

test("peek splits a group by a value, and a replay holds back only the value whose canary died", async () => {
  const v = await shop(tasks());
  const { json } = await cli(["peek", DLQ, "--group-by", "headers.task", "--json"], v);
  expect(json.groups).toMatchObject([{ count: 9 }]);
  expect(json.messages[0].messageId).toBe("t-0");
  expect(json.values).toMatchObject([
    { value: "fixed", count: 6, where: 'headers.task == "fixed"' },
    { value: "broken", count: 3 },
  ]);
  const typo = await cli(["replay", DLQ, "--group-by", "headers.tsak", "--yes"], v);
  expect(typo).toMatchObject({ code: 2, stderr: expect.stringContaining("applies to none of the 9") });

  const seen = await worker(v);
  const replay = await cli(["replay", DLQ, "--group-by", "headers.task", "--canary-wait", "1s", "--yes", "--json"], v);
  expect(replay.json).toMatchObject({ replayed: 7, skipped: 2 });
  expect(replay.json.canaries).toMatchObject([
    { value: "broken", messageId: "t-0", verdict: "died-again" },
    { value: "fixed", messageId: "t-1", verdict: "no-death-seen" },
  ]);
  await until(() => seen.length >= SENT.length);
  expect(seen.sort()).toEqual(SENT);
});

slowTest("the console splits by a value, and its job sends a canary for each", async () => {
  const { v, page } = await openShop(tasks());
  await visit(page, "/failures", { queue: DLQ });
  await page.getByLabel("Expression").fill("headers.task");
  await button(page, "Split").click();
  await sees(page, "2 values in 9 messages");
  await picture(page, "group-by");
  await link(page, "broken").click();
  await expectRows(page, ["t-6", "t-3", "t-0"]);
  await link(page, "Show everything").click();

  const seen = await worker(v);
  await button(page, "Replay all").click();
  await sees(page, "2 canaries in all");
  await page.getByLabel("Canary wait").fill("2");
  await button(page.getByRole("dialog"), "Replay 9 messages").click();
  await sees(page, "headers.task: broken");
  await until(() => seen.length >= SENT.length);
  expect(seen.sort()).toEqual(SENT);
});

slowTest("the console and the CLI find a text, and name the watched queue that they did not search", async () => {
  const v = await shop(letters(5));
  await v.ch.assertQueue("mail.dlq");
  v.ch.sendToQueue("mail.dlq", Buffer.from("order-3"));
  await v.ch.waitForConfirms();
  const db = await newDatabase();
  const served = await serve({ url: v.url, db, vhosts: [{ archive: [DLQ], watch: ["mail.dlq"] }] });
  await until(async () => {
    const { total, notSearched } = await served.get<{ total: number; notSearched: unknown[] }>("find?search=x");
    return total === 5 && notSearched.length === 1;
  });
  const page = await signedIn(served);
  await link(page, "Find").click();
  await page.getByLabel("Text to find").fill("order-3");
  await button(page, "Find").click();
  await expectRows(page, ["order-3"]);
  await link(page, "mail.dlq").waitFor();
  await picture(page, "find");
  expect(await faultsOf(page, "Find")).toEqual([]);
  const { stdout } = await cli(["find", "ORDER-3", "--db", db], v);
  expect(stdout).toContain("1 match among 5 messages in 1 archived queue.");
  expect(stdout).toContain('Not searched: "mail.dlq"');
});
