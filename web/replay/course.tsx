import { type ReactNode, useState } from "react";
import type { ApiJobRequest } from "../../src/server/schemas/jobs";
import { useMayOperate } from "../api/session";

export type Course = Pick<ApiJobRequest, "to" | "allowKeyChange" | "editBody">;

/** What changes the plan itself. It gives null while a queue's name is being typed, so that no stale plan is started. */
export function CourseFields({ vhost, onChange }: { vhost: string; onChange(course: Course | null): void }): ReactNode {
  const mayUseExchanges = useMayOperate({ vhost });
  const [fields, setFields] = useState({ to: "failed", queue: "", allowKeyChange: false, editBody: false });
  const change = (changes: Partial<typeof fields>): void => {
    const next = { ...fields, ...changes };
    const { to, queue, ...allowed } = next;
    setFields(next);
    if (to === "failed" || to === "original") onChange({ to, ...allowed });
    else onChange(queue === "" || "queue" in changes ? null : { to: { queue }, ...allowed });
  };
  const check = (name: "allowKeyChange" | "editBody", text: string): ReactNode => (
    <label className="check">
      <input type="checkbox" checked={fields[name]} onChange={(event) => change({ [name]: event.target.checked })} />
      {text}
    </label>
  );
  return (
    <details>
      <summary>Destination and more</summary>
      <div className="stack">
        <label className="field">
          Send to
          <select value={fields.to} onChange={(event) => change({ to: event.target.value })}>
            <option value="failed">The queue where each one failed</option>
            {mayUseExchanges && <option value="original">The original exchange, and every queue bound to it</option>}
            <option value="queue">Another queue</option>
          </select>
        </label>
        {fields.to === "queue" && (
          <div className="pair">
            <label className="field">
              Queue name
              <input value={fields.queue} onChange={(event) => change({ queue: event.target.value })} />
            </label>
            <button type="button" onClick={() => change({})}>
              Plan for this queue
            </button>
          </div>
        )}
        {check("editBody", "Unwrap a framework's error envelope, or reset its counters, in the body")}
        {check("allowKeyChange", "Allow a route that changes the routing key")}
      </div>
    </details>
  );
}
