import type { ApiAction, ApiActionPage } from "../schemas/actions.js";
import { iso } from "./time.js";

const COLUMNS = ["id", "at", "actor", "kind", "vhost", "queue", "count", "restored", "reason", "detail"] as const;

/** Where a cell would begin with a formula. A spreadsheet that is set to split on ";" or tabs begins cells there too. */
const BEFORE_FORMULA = /(?<=^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])/g;

function csvCell(value: unknown): string {
  if (value === null || value === undefined) return "";
  if (typeof value === "number") return String(value);
  const text = typeof value === "string" ? value : JSON.stringify(value);
  return `"${text.replace(BEFORE_FORMULA, "'").replaceAll('"', '""')}"`;
}

export const EXPORT_FORMATS = {
  csv: {
    type: "text/csv; charset=utf-8",
    // The byte order mark tells a spreadsheet that the file is UTF-8.
    head: `\uFEFF${COLUMNS.join(",")}\r\n`,
    line: (row: Partial<ApiAction>): string => `${COLUMNS.map((column) => csvCell(row[column])).join(",")}\r\n`,
  },
  ndjson: {
    type: "application/x-ndjson",
    head: "",
    line: (row: Partial<ApiAction>): string => `${JSON.stringify(row)}\n`,
  },
};

/** The text of every page from `first` on. A last row counts the entries, so that a file without it shows as cut off. */
export async function* exportText(
  format: keyof typeof EXPORT_FORMATS,
  first: ApiActionPage,
  pageAfter: (cursor: string) => Promise<ApiActionPage>,
): AsyncIterable<string> {
  const { head, line } = EXPORT_FORMATS[format];
  let page = first;
  let count = page.actions.length;
  yield head + page.actions.map(line).join("");
  while (page.cursor !== null) {
    page = await pageAfter(page.cursor);
    count += page.actions.length;
    yield page.actions.map(line).join("");
  }
  yield line({ at: iso(Date.now()), kind: "end-of-export", count });
}
