import { type AlertChannel, oneLine, textOf } from "./channel.js";

/** Teams takes 28 KB. Three lines of this length, at three bytes a character, and a link stay well below that. */
const MAX_TEXT = 1500;
const MAX_LINK = 4000;

/**
 * A Workflows webhook of Microsoft Teams, which takes an Adaptive Card and at most four requests a second. Untrusted
 * text goes only into a `TextRun`, since a `TextBlock` or a `FactSet` would read it as Markdown.
 */
export const teams: AlertChannel<unknown> = {
  spacingMs: 300,
  render(notice) {
    const { event, alert, link } = notice;
    const { title, lines } = textOf(notice);
    const color = event === "resolved" ? "good" : alert.severity === "warning" ? "warning" : "attention";
    const content = {
      $schema: "http://adaptivecards.io/schemas/adaptive-card.json",
      type: "AdaptiveCard",
      version: "1.2",
      body: [plainText(title, { weight: "bolder", color }), ...lines.map((line) => plainText(line))],
      actions: link && link.length <= MAX_LINK ? [{ type: "Action.OpenUrl", title: "Open in Lazaret", url: link }] : [],
    };
    const attachment = { contentType: "application/vnd.microsoft.card.adaptive", contentUrl: null, content };
    return { body: JSON.stringify({ type: "message", attachments: [attachment] }) };
  },
};

function plainText(text: string, style: object = {}): object {
  // A card replaces "{{DATE(…)}}" and "{{TIME(…)}}" in its text, unless a space follows the braces.
  const inert = oneLine(text.replace(/\{\{(?=DATE|TIME)/g, "{{ "), MAX_TEXT);
  return { type: "RichTextBlock", inlines: [{ type: "TextRun", text: inert, ...style }] };
}
