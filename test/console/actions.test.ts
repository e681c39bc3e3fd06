import type { Page } from "playwright-core";
import { expect, onTestFinished, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { readRecord } from "../../src/jobs/job.js";
import type { ApiJob } from "../../src/server/schemas/jobs.js";
import { parked } from "../server/letters.js";
import { startCli } from "../support/cli.js";
import { newDatabase } from "../support/postgres.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import {
  apiOf,
  button,
  DLQ,
  expectRows,
  faultsOf,
  letters,
  link,
  openShop,
  picture,
  sees,
  serve,
  serveShop,
  shop,
  signedIn,
  startPlainly,
  TOKENS,
  visit,
} from "./support.js";

const ALL = { queue: DLQ, selection: { all: true } };

function figureOf(page: Page, label: string): Promise<string | null> {
  return page.locator(".figures div", { hasText: label }).locator("dd").textContent();
}

test("a replay from a watched queue counts those that die again", async () => {
  const v = await shop(letters(30));
  await v.ch.consume("orders", (message) => {
    if (!message) return;
    if (JSON.parse(String(message.content)).total < 25) v.ch.reject(message, false);
    else v.ch.ack(message);
  });
  const served = await serveShop(v, 30, { keep: "watch" });
  const page = await signedIn(served);
  const { id } = await apiOf(served).post("jobs", ALL);
  await apiOf(served).post(`jobs/${id}/start`, { canary: false });
  await visit(page, "/job", { id });
  await sees(page.locator(".panel.bad"), "Replayed 30 messages, and 25 died again");
  await sees(page, "later ones are not counted");
  await picture(page, "watched-deaths");
  await until(async () => (await v.depth(DLQ)) === 25);
});

test("an edit keeps line endings and typed text, and neither replaces nor sends a colleague's edit", async () => {
  const body = "one\r\ntwo\nthree\rfour\r\n";
  const v = await shop([{ body, messageId: "note", headers: parked() }]);
  const served = await serveShop(v, 1);
  const colleagueWrites = (text: string) => apiOf(served).post("messages/1/edit", { body: { text } });
  const page = await signedIn(served, "operator", { permissions: ["clipboard-read", "clipboard-write"] });
  await visit(page, "/message", { id: "1" });
  await button(page, "Edit").click();
  const box = page.getByRole("textbox", { name: "Body" });
  await box.fill("one\nTWO\nthree\nfour\n");
  for (const _ of [1, 2]) {
    await page.keyboard.press("Escape");
    await sees(page, "Your changes are not saved");
  }
  await picture(page, "escape");
  await button(page, "Keep editing").click();

  await colleagueWrites(body.replace("one", "1"));
  await button(page, "Save and plan the replay").click();
  await sees(page, /was edited by the-operator after you read it. Nothing was changed/);
  await button(page, "Compare with the newer edit").waitFor();
  await picture(page, "stale-edit");
  await button(page, "Compare with the newer edit").click();
  await button(page, "Save and plan the replay").click();
  await sees(page, "1 message will go");
  expect(await served.get("messages/1")).toMatchObject({ body: { text: body.replace("two", "TWO") } });

  await colleagueWrites("theirs");
  await startPlainly(page, "1 message");
  await sees(page, /after you read it. Nothing was sent/);
  await picture(page, "stale-plan");
  expect(await v.depth("orders")).toBe(0);
  await page.keyboard.press("Escape");

  await button(page, "Show the original").click();
  expect(await page.getByRole("figure", { name: "Original body" }).textContent()).toBe(body);
  await button(page, "Copy the original").click();
  await sees(page, "Copied");
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(body);
  await picture(page, "original");

  await button(page, "Replay").click();
  await startPlainly(page, "1 message");
  await sees(page, "Replayed 1 message");
  expect((await v.drain("orders")).map(({ content }) => String(content))).toEqual(["theirs"]);
  await visit(page, "/message", { id: "1" });
  await sees(page.locator(".about"), /^replayed$/);
  await link(page, /^group /).click();
  await expectRows(page, ["note"]);
});

slowTest(
  "a start whose reply is lost is found, a double click pauses, and an edit during the pause is not sent",
  async () => {
    const { v, served, page } = await openShop(letters(12));
    await link(page, DLQ).click();
    await button(page, "Replay all").click();
    await page.getByLabel("Messages a second").fill("2");
    await sees(page, "12 messages will go");
    await page.route("**/api/jobs/1", (route) => route.abort());
    await page.route("**/start", (route) => route.fetch().then(() => route.abort()));
    await startPlainly(page, "12 messages");
    await sees(page, "The replay may have started");
    expect(await page.getByText("Nothing is sent").count()).toBe(0);
    await picture(page, "lost-reply");
    await page.unrouteAll();

    await button(page, "Pause").hover();
    await page.mouse.down();
    await page.mouse.up();
    await sees(page, /^Paused after/);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await picture(page, "paused");
    expect(await faultsOf(page, "paused")).toEqual([]);
    expect(await served.get("jobs/1")).toMatchObject({ state: "paused" });

    await apiOf(served).post("messages/12/edit", { body: { text: "unseen" } });
    await button(page, "Resume").click();
    await sees(page, "Replayed 11 messages");
    await sees(page, "It was edited after the plan was made");
    const sent = (await v.drain("orders")).map(({ properties }) => properties.messageId);
    expect(sent).toEqual(letters(11).map(({ messageId }) => messageId));
  },
);

slowTest("a stopped replay names the console's control, and the log shows how far a discard is undone", async () => {
  const v = await shop(letters(200));
  await v.ch.consume("orders", (message) => message && v.ch.reject(message, false));
  const served = await serveShop(v, 200);
  const api = apiOf(served);
  const page = await signedIn(served);
  await api.post("discards", ALL);
  await api.post("restores", { queue: DLQ, selection: { ids: ["1"] } });
  await visit(page, "/activity", { tab: "log" });
  await sees(page, "1 restored");
  await picture(page, "partly-restored");
  await button(page, "Undo").click();
  await sees(page, /^undone$/);

  await visit(page, "/failures", { queue: DLQ, search: "x".repeat(1001) });
  await sees(page, "Search: It must have at most 1,000 characters.");
  await visit(page, "/failures", { queue: DLQ });
  await button(page, "Replay all").click();
  await page.getByLabel("Messages a second").fill("4");
  await page.getByLabel("Stop after this many die again").fill("2");
  await startPlainly(page, "200 messages");
  await sees(page, 'or raise "Stop after this many die again"');
});

slowTest("after kill -9, a watched replay says which messages were probably sent", async () => {
  const v = await shop(letters(150));
  const db = await newDatabase();
  const run = startCli(["serve", "--port", "0", "--db", db], { ...v, env: { LAZARET_TOKEN: TOKENS.operator } });
  const [, url] = await until(() => /Listening on (http:\/\/[^/\s]+)/.exec(run.stdout));
  const first = apiOf({ home: `${url}/` });
  const { id } = await until(() => first.post("jobs", ALL).catch(() => undefined), "the DLQ to be discovered");
  await first.post(`jobs/${id}/start`, { canary: false, rate: 30 });
  const archive = await openArchive(db);
  onTestFinished(() => archive.close());
  await until(async () => {
    // It is held still, so that it cannot count them between this check and the kill.
    run.child.kill("SIGSTOP");
    const { report } = (await readRecord(archive.db, Number(id))).journal;
    if (report && (await v.depth("orders")) - report.replayed >= 6) return true;
    run.child.kill("SIGCONT");
    await first.get(`jobs/${id}`);
    return false;
  }, "messages that are sent and not yet counted");
  run.child.kill("SIGKILL");
  await run.done;

  const served = await serve({ url: v.url, managementUrl: v.managementUrl, db, vhosts: [{ watch: [DLQ] }] });
  const page = await signedIn(served);
  await visit(page, "/job", { id });
  await sees(page, /^Interrupted: replayed/);
  await sees(page, /\d+ messages were probably sent/);
  await picture(page, "interrupted");
  const { report } = await served.get<ApiJob>(`jobs/${id}`);
  expect(await figureOf(page, "Probably sent")).toBe(String(150 - Number(report?.replayed)));
  expect(await figureOf(page, "Not sent")).toBe("0");
  expect(new Set((await v.drain("orders")).map(({ properties }) => properties.messageId)).size).toBe(150);
});

slowTest("a watched replay that is cancelled does not claim that none died again", async () => {
  const { v, served, page } = await openShop(letters(50), { keep: "watch" });
  const { id } = await apiOf(served).post("jobs", ALL);
  await apiOf(served).post(`jobs/${id}/start`, { canary: false, rate: 2 });
  await until(() => v.depth("orders"));
  await visit(page, "/job", { id });
  await button(page, "Cancel the rest").click();
  await sees(page, "was not searched to its end for second deaths");
  expect(await figureOf(page, "Died again")).toBe("not counted");
  await picture(page, "not-counted");
  await visit(page, "/activity");
  await sees(page.getByRole("table"), "not counted");
});
