import { type ReactNode, useEffect, useState } from "react";
import { apiUrl } from "../api/request";
import { useSession } from "../api/session";
import { cleaned } from "../failures/conditions";
import { go, type Route } from "../route";

const FIELDS = [
  ["actor", "Person", "ann"],
  ["vhost", "Vhost", ""],
  ["queue", "Queue", "orders.dlq"],
  ["kind", "Kind", "discard"],
  ["since", "Since", "7d"],
  ["until", "Until", "2026-01-31 08:00"],
] as const;

/** The conditions that are given. */
export type LogFilter = Partial<Record<(typeof FIELDS)[number][0], string>>;

/** A time gets its zone, so that a link means the same to a colleague elsewhere. */
export function logFilterOf(params: Route["params"]): LogFilter {
  const given = FIELDS.map(([name]) => {
    const value = cleaned(name === "until" ? "since" : name, params[name]);
    // The list shows a kind with spaces in place of its hyphens.
    return [name, name === "kind" ? value.replaceAll(" ", "-") : value];
  });
  return Object.fromEntries(given.filter(([, value]) => value));
}

export function LogFilters({ filter }: { filter: LogFilter }): ReactNode {
  const applied = JSON.stringify(filter);
  const [draft, setDraft] = useState(filter);
  useEffect(() => setDraft(JSON.parse(applied)), [applied]);
  const hasVhosts = useSession().vhosts.length > 1 || filter.vhost !== undefined;
  return (
    <form
      className="filters log-filters"
      onSubmit={(event) => {
        event.preventDefault();
        go("/activity", { tab: "log", ...logFilterOf(draft) });
      }}
    >
      {FIELDS.filter(([name]) => name !== "vhost" || hasVhosts).map(([name, label, placeholder]) => (
        <label key={name} className="field">
          {label}
          <input
            value={draft[name] ?? ""}
            placeholder={placeholder}
            spellCheck={false}
            autoCapitalize="none"
            onChange={(event) => setDraft({ ...draft, [name]: event.target.value })}
          />
        </label>
      ))}
      <button type="submit">Apply</button>
      <a className="button bare" href={apiUrl("actions/export", { ...filter, format: "csv" })} download>
        Export CSV
      </a>
      <a className="button bare" href={apiUrl("actions/export", filter)} download>
        Export JSON lines
      </a>
    </form>
  );
}
