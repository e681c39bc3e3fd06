import type { ReactNode } from "react";
import type { ApiMessageRow } from "../../src/server/schemas/messages";
import { FailureName } from "../ui/failure-name";
import { size } from "../ui/figures";
import { MessageLink } from "../ui/message-link";
import { Badge } from "../ui/states";
import { Ago } from "../ui/time";
import { listing, returnedFrom } from "./listing";

interface MessageTableProps {
  rows: ApiMessageRow[];
  ticked: ReadonlySet<string>;
  /** Absent where nothing could be done with a selection. */
  onTick?(ids: Set<string>): void;
}

function takeFocus(link: HTMLAnchorElement | null): void {
  if (!link) return;
  listing.opened = undefined;
  link.scrollIntoView({ block: "center" });
  link.focus();
}

export function MessageTable({ rows, ticked, onTick }: MessageTableProps): ReactNode {
  const toggle = (id: string): void => {
    const ids = new Set(ticked);
    if (!ids.delete(id)) ids.add(id);
    onTick?.(ids);
  };
  const remember = (): void => {
    listing.link = location.hash;
    listing.ids = rows.map(({ id }) => id);
  };
  const returned = returnedFrom();
  return (
    <table className="rows">
      <thead>
        <tr>
          {onTick && (
            <td className="tick">
              <input
                type="checkbox"
                aria-label="Select all shown"
                checked={ticked.size === rows.length}
                onChange={(event) => onTick(new Set(event.target.checked ? rows.map(({ id }) => id) : []))}
              />
            </td>
          )}
          <th>Message</th>
          <th>Error and body</th>
          <th className="number">Size</th>
          <th className="number">Failed</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={row.id} className={ticked.has(row.id) ? "chosen" : undefined}>
            {onTick && (
              <td className="tick">
                <input
                  type="checkbox"
                  aria-label={`Select ${row.messageId || row.id}`}
                  checked={ticked.has(row.id)}
                  onChange={() => toggle(row.id)}
                />
              </td>
            )}
            <td className="lead name">
              <MessageLink
                id={row.id}
                messageId={row.messageId}
                ref={row.id === returned ? takeFocus : undefined}
                onClick={remember}
              />
              <small>
                {row.edited && <Badge tone="busy">edited</Badge>}
                {row.replayCount > 0 && <Badge tone="bad">died again</Badge>}
                {row.routingKey}
              </small>
            </td>
            <td className="fill">
              <FailureName of={{ ...row, pattern: row.errorMessage }} />
              <small className="mono">{row.preview ?? "(not text)"}</small>
            </td>
            <td className="number quiet">{size(row.bytes)}</td>
            <td className="number">
              <Ago at={row.failedAt} />
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
