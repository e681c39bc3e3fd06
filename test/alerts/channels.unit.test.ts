import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Alert, AlertDelivery } from "../../src/alerts/alert.js";
import { noticeOf } from "../../src/alerts/channels/channel.js";
import { afterAttempt } from "../../src/alerts/notifier.js";
import { retryAfter, send } from "../../src/alerts/send.js";
import { alertOf, configOf, FAILURE, ROUTING_KEY, receiver, SECRET, SECRET_PATH } from "./fixtures.js";

const CONSOLE = "http://127.0.0.1:1/lazaret";
const MARKUP = "<!channel> <@U1> <http://example.invalid|a> & @here *b*\n\u202e";

function sendTo(channel: object, alert = alertOf(), event: AlertDelivery["event"] = "firing") {
  const [parsed] = configOf({ channels: [channel] }).channels;
  return send(parsed as NonNullable<typeof parsed>, noticeOf(alert, event, CONSOLE));
}

async function requestFor(channel: object, alert: Alert, event?: AlertDelivery["event"]) {
  const { url, requests } = await receiver();
  expect(await sendTo({ ...channel, url }, alert, event)).toEqual({ result: "sent" });
  return requests[0] as (typeof requests)[number];
}

describe("Slack", () => {
  test("gets names and errors as plain text, and only our link as markup", async () => {
    const alert = alertOf({ queue: "a|b> c", summary: MARKUP, failure: { ...FAILURE, pattern: MARKUP } });
    const { json } = await requestFor({ type: "slack" }, alert);
    const escaped = "&lt;!channel&gt; &lt;@U1&gt; &lt;http://example.invalid|a&gt; &amp; @here *b* ";
    const link = `<${CONSOLE}/#/failures?vhost=%2F&amp;queue=a%7Cb%3E%20c|Open in Lazaret>`;
    expect(json).toMatchObject({ text: `Alert (error): ${escaped}`, mrkdwn: false, parse: "none" });
    expect(json.blocks.map(({ text }: { text: object }) => text)).toEqual([
      { type: "plain_text", emoji: false, text: `Alert (error): ${escaped}` },
      { type: "plain_text", emoji: false, text: `Top failure: TypeError: ${escaped} (in "orders")` },
      { type: "plain_text", emoji: false, text: "Replay them." },
      { type: "mrkdwn", verbatim: true, text: link },
    ]);
  });

  test.each(["&", "x&", "😀", "x😀"])("gets at most 3,000 characters a block, of whole %s", async (piece) => {
    const { text } = (await requestFor({ type: "slack" }, alertOf({ summary: piece.repeat(4000) }))).json.blocks[0]
      .text;
    expect(text.length).toBeLessThanOrEqual(3000);
    expect(text.isWellFormed()).toBe(true);
    expect(text).not.toMatch(/&(?!amp;)/);
  });
});

test("PagerDuty gets a trigger within its limits, and a resolve with the same key", async () => {
  const channel = { type: "pagerduty", routingKey: ROUTING_KEY };
  const alert = alertOf({ summary: "x".repeat(2000), group: "0badc0de" });
  const { json: trigger } = await requestFor(channel, alert);
  expect(trigger).toMatchObject({
    routing_key: ROUTING_KEY,
    event_action: "trigger",
    dedup_key: `lazaret-${alert.id}`,
    payload: { source: "127.0.0.1:1", severity: "error", timestamp: "2023-11-14T22:13:20.000Z" },
    links: [{ href: `${CONSOLE}/#/failures?vhost=%2F&queue=orders.dlq&group=0badc0de` }],
  });
  expect(trigger.payload.summary).toHaveLength(1024);
  expect(trigger.payload.custom_details.top_failure).toEqual(FAILURE);
  const { json: resolve } = await requestFor(channel, { ...alert, endedAt: Date.now() }, "resolved");
  expect(resolve).toEqual({ routing_key: ROUTING_KEY, event_action: "resolve", dedup_key: trigger.dedup_key });
});

test("a webhook passes the manual's check, which fails what is altered or old", async () => {
  const code = /```js\n(.*?)```/s.exec(readFileSync("docs/alerts.md", "utf8"))?.[1] ?? "";
  const { isGenuine } = await import(/* @vite-ignore */ `data:text/javascript;base64,${btoa(code)}`);
  const { headers, body, json } = await requestFor({ type: "webhook", secret: SECRET }, alertOf({ queue: "é" }));
  expect(json).toMatchObject({ type: "alert.firing", data: { queue: "é", failure: FAILURE, endedAt: null } });
  expect(isGenuine(SECRET, headers, body)).toBe(true);
  expect(isGenuine(SECRET, headers, `${body} `)).toBe(false);
  expect(isGenuine(SECRET, { ...headers, "webhook-id": "other" }, body)).toBe(false);
  expect(isGenuine(SECRET, headers, body, Date.now() + 600_000)).toBe(false);
  expect(isGenuine(SECRET, {}, body)).toBe(false);
});

describe("an attempt", () => {
  test.each([
    [{ status: 202 }, { result: "sent" }],
    [
      { status: 429, headers: { "retry-after": "30" } },
      { result: "retry", afterMs: 30_000 },
    ],
    [{ status: 503 }, { result: "retry", afterMs: 0 }],
    [{ status: 408 }, { result: "retry" }],
    [
      { status: 410, body: "channel_is_archived" },
      { result: "refused", error: expect.stringContaining("is_archived") },
    ],
    [{ status: 404, body: `Cannot POST ${SECRET_PATH}` }, { result: "refused" }],
  ])("that gets %j is %j", async (answer, expected) => {
    const outcome = await sendTo((await receiver(answer)).webhook());
    expect(outcome).toMatchObject(expected);
    expect(JSON.stringify(outcome)).not.toContain("hunter2");
  });

  test("follows no redirect", async () => {
    const elsewhere = await receiver();
    const first = await receiver({ status: 307, headers: { location: elsewhere.url } });
    expect(await sendTo(first.webhook())).toMatchObject({ result: "refused" });
    expect(elsewhere.requests).toEqual([]);
  });

  test("that finds nobody says so without the URL", async () => {
    const gone = await receiver();
    gone.close();
    const error = 'Channel "webhook" cannot be reached: ECONNREFUSED. Check its URL and the network.';
    expect(await sendTo(gone.webhook())).toEqual({ result: "retry", error, afterMs: 0 });
  });
});

test("Retry-After is seconds or a date, and at most an hour", () => {
  const headers = ["2", new Date(5000).toUTCString(), "999999", "soon", "", null];
  expect(headers.map((header) => retryAfter(header, 1000))).toEqual([2000, 4000, 3_600_000, 0, 0, 0]);
});

test("retries back off, wait as told, and end after a day", () => {
  const after = (attempts: number, afterMs: number, now = 0) =>
    afterAttempt({ attempts, queuedAt: 0 } as AlertDelivery, { result: "retry", error: "busy", afterMs }, now);
  expect(after(0, 0).dueAt).toBeLessThan(1000);
  expect(after(5, 0).dueAt).toBeGreaterThan(10_000);
  expect(after(2000, 0).dueAt).toBeLessThanOrEqual(300_000);
  expect(after(0, 900_000).dueAt).toBe(900_000);
  expect(after(300, 0, 86_400_000).state).toBe("failed");
});
