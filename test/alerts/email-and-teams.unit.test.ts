import { describe, expect, test } from "vitest";
import { noticeOf } from "../../src/alerts/channels/channel.js";
import { send } from "../../src/alerts/send.js";
import { alertOf, configOf, FAILURE, receiver } from "./fixtures.js";
import { LOGIN, mailServer } from "./mail-server.js";

const CONSOLE = "http://127.0.0.1:1/lazaret";

function sendTo(channel: object, alert = alertOf(), event: "firing" | "resolved" = "firing", signal?: AbortSignal) {
  return send(configOf({ channels: [channel] }).channels[0], noticeOf(alert, event, CONSOLE), signal);
}

describe("e-mail", () => {
  test("is plain text with no header from a queue's name, and its end is a reply to its start", async () => {
    const { mails, plain } = await mailServer();
    const alert = alertOf({ summary: "a\r\nBcc: x@example.com\r\n\r\n.\r\n<b> =?utf-8?q?x?=" });
    expect(await sendTo(plain, alert)).toEqual({ result: "sent" });
    expect(await sendTo(plain, { ...alert, endedAt: Date.now() }, "resolved")).toEqual({ result: "sent" });
    const [start, end] = mails.map(({ raw }) =>
      raw
        .split("\r\n\r\n")[0]
        .replace(/\r\n\s+/g, " ")
        .split("\r\n"),
    );
    expect(mails.map(({ to }) => to)).toEqual([["ops@example.com"], ["ops@example.com"]]);
    expect(start).toContain("Subject: Alert (error): a Bcc: x@example.com . <b> = ?utf-8?q?x?=");
    expect(start).toContain("Content-Type: text/plain; charset=utf-8");
    expect(start.filter((line) => /^bcc/i.test(line))).toEqual([]);
    expect(start).toContain(`Message-ID: <lazaret-${alert.id}-firing@example.com>`);
    expect(end).toContain(`In-Reply-To: <lazaret-${alert.id}-firing@example.com>`);
    expect(mails[0].raw).toContain("Top failure: TypeError: order # has no total");
  });

  test.each([
    [["451@example.com"], "retry", "SMTP 451", 0],
    [["550@example.com"], "refused", "every recipient", 0],
    [["451@example.com", "ops@example.com"], "refused", "only 1 of its 2", 1],
  ])("to %j ends as %s", async (to, result, why, count) => {
    const { mails, plain } = await mailServer();
    expect(await sendTo({ ...plain, to })).toMatchObject({ result, error: expect.stringContaining(why) });
    expect(mails).toHaveLength(count);
  });

  test.each([
    [{ disabledCommands: ["STARTTLS"], allowInsecureAuth: true }, "refused", "does not offer STARTTLS"],
    [{}, "retry", "certificate is not trusted"],
  ])("gives no password to a server with %j", async (options, result, why) => {
    const { mails, logins, channel } = await mailServer(options);
    expect(await sendTo({ ...channel, ...LOGIN })).toMatchObject({ result, error: expect.stringContaining(why) });
    expect([mails, logins]).toEqual([[], []]);
  });

  test("to a server that stays silent can be cut off, and is then tried again", async () => {
    const stop = new AbortController();
    const { plain } = await mailServer({ onConnect: () => stop.abort() });
    expect(await sendTo(plain, alertOf(), "firing", stop.signal)).toMatchObject({ result: "retry" });
  });
});

describe("Microsoft Teams", () => {
  test("gets an Adaptive Card whose untrusted text is only in text runs", async () => {
    const { url, requests } = await receiver({ status: 202 });
    const summary = "[a](http://example.invalid) **b**\n{{DATE(2030-01-01T00:00:00Z)}}";
    expect(await sendTo({ type: "teams", url }, alertOf({ summary }))).toEqual({ result: "sent" });
    const run = (text: string) => ({ type: "RichTextBlock", inlines: [{ type: "TextRun", text }] });
    const body = [
      run("Alert (error): [a](http://example.invalid) **b** {{ DATE(2030-01-01T00:00:00Z)}}"),
      run('Top failure: TypeError: order # has no total (in "orders")'),
      run("Replay them."),
    ];
    const actions = [{ type: "Action.OpenUrl", url: `${CONSOLE}/#/failures?vhost=%2F&queue=orders.dlq` }];
    const content = { type: "AdaptiveCard", version: "1.2", body, actions };
    expect(requests[0].json).toMatchObject({
      type: "message",
      attachments: [{ contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content }],
    });
  });

  test("gets less than 28 KB, however long the text", async () => {
    const { url, requests } = await receiver();
    const long = "語".repeat(50_000);
    const failure = { ...FAILURE, pattern: long };
    await sendTo({ type: "teams", url }, alertOf({ summary: long, advice: long, failure, queue: "語".repeat(85) }));
    expect(Buffer.byteLength(requests[0].body)).toBeLessThan(28_000);
  });
});
