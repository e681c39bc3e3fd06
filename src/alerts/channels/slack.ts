import { type AlertChannel, oneLine, textOf } from "./channel.js";

/** Slack's limit for the text of a block. */
const MAX_TEXT = 3000;

/**
 * An incoming webhook. Untrusted text goes only into `plain_text` objects, where Slack makes no link, mention or
 * markup of it, and into the notification's text, with parsing turned off.
 */
export const slack: AlertChannel<unknown> = {
  spacingMs: 1000,
  render(notice) {
    const { link } = notice;
    const { title, lines } = textOf(notice);
    const texts: object[] = [title, ...lines].map((line) => ({
      type: "plain_text",
      text: escaped(line),
      emoji: false,
    }));
    const anchor = link && `<${escapeMarkup(link)}|Open in Lazaret>`;
    if (anchor && anchor.length <= MAX_TEXT) texts.push({ type: "mrkdwn", text: anchor, verbatim: true });
    const blocks = texts.map((text) => ({ type: "section", text }));
    const inert = { mrkdwn: false, parse: "none", unfurl_links: false, unfurl_media: false };
    return { body: JSON.stringify({ text: escaped(title), blocks, ...inert }) };
  },
};

function escapeMarkup(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Escapes and then shortens the text, since escaping lengthens it. It never cuts inside an entity. */
function escaped(text: string): string {
  return oneLine(escapeMarkup(text), MAX_TEXT).replace(/&[a-z]*…$/, "…");
}
