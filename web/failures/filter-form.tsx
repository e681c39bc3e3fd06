import { type ReactNode, useEffect, useId, useRef, useState } from "react";
import type { RequestError } from "../api/request";
import { withControlNames } from "../ui/control-names";
import { isShortcut } from "../ui/row-keys";
import { cleaned, withOriginalRoute } from "./conditions";
import type { View } from "./view";

const EXAMPLES = [
  'failure.errorType == "TimeoutError" && body.total > 100',
  'headers["x-tenant"] in ["acme", "globex"]',
  'failure.errorMessage.matches("(?i)deadlock|timeout")',
  'failure.originalRoutingKey == "order.created"',
  "replayCount > 0",
];

/** The service reads the filter, with the CLI's own code. `error` is its complaint. */
export function FilterForm({ view, error }: { view: View; error: RequestError | null }): ReactNode {
  const { search = "", where = "", since = "" } = view.filter;
  const applied = JSON.stringify({ search, where, since });
  const [draft, setDraft] = useState({ search, where, since });
  useEffect(() => setDraft(JSON.parse(applied)), [applied]);

  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    const focusSearch = (event: KeyboardEvent): void => {
      if (event.key !== "/" || !isShortcut(event)) return;
      event.preventDefault();
      form.current?.querySelector("input")?.focus();
    };
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);

  const errorId = useId();
  const field = (name: keyof typeof draft, label: string, placeholder: string): ReactNode => (
    <label className={`field ${name}`}>
      {label}
      <input
        value={draft[name]}
        placeholder={placeholder}
        spellCheck={false}
        autoCapitalize="none"
        aria-invalid={error?.field === name}
        aria-describedby={error?.field === name ? errorId : undefined}
        onChange={(event) => setDraft({ ...draft, [name]: event.target.value })}
      />
    </label>
  );

  return (
    <form
      ref={form}
      className="filters"
      onSubmit={(event) => {
        event.preventDefault();
        // The address gets the time's zone, so that a link means the same to a colleague elsewhere.
        location.assign(view.link({ ...draft, since: cleaned("since", draft.since) }));
      }}
    >
      {field("search", "Search", "Any text (press /)")}
      {field("where", "Filter", "body.total > 100")}
      {field("since", "Since", "2h")}
      <label className="field">
        Order
        <select value={view.order} onChange={(event) => location.assign(view.link({ order: event.target.value }))}>
          <option value="newest">Newest first</option>
          <option value="oldest">Oldest first</option>
        </select>
      </label>
      <button type="submit">Apply</button>
      {error && (
        <pre id={errorId} className="complaint" role="alert">
          {withControlNames(error.message)}
        </pre>
      )}
      <details>
        <summary>Filters and keys</summary>
        <p>
          A filter is a CEL expression, as for <code>lazaret peek --where</code>. It can read <code>failure</code>,{" "}
          <code>body</code>, <code>headers</code>, <code>properties</code>, <code>deaths</code>, <code>dialect</code>,{" "}
          <code>replayCount</code> and <code>routingKey</code>. The key that a row shows is{" "}
          <code>failure.originalRoutingKey</code>. Since takes a duration, or a time such as{" "}
          <code>2026-01-31 08:00</code> in your own time zone.
        </p>
        <pre>{EXAMPLES.join("\n")}</pre>
        <p>
          <kbd>j</kbd> and <kbd>k</kbd> move through the rows, <kbd>x</kbd> selects one, and <kbd>Enter</kbd> opens it.
        </p>
      </details>
    </form>
  );
}

/** Leads from `routingKey`, which is seldom what a row shows, to the field that is. */
export function RouteHint({ view }: { view: View }): ReactNode {
  const { where = "" } = view.filter;
  const original = withOriginalRoute(where);
  if (original === where) return null;
  return (
    <p className="scope">
      <code>routingKey</code> and <code>exchange</code> say how a message reached this queue. A row shows the key with
      which it was first published. For that, use <a href={view.link({ where: original })}>{original}</a>
    </p>
  );
}
