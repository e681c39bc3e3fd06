import type { ReactNode } from "react";
import type { ApiWhy } from "../../src/server/schemas/why";
import { useRead } from "../api/read";
import { figure } from "../ui/figures";
import { Panel } from "../ui/page";
import { Loaded, Warnings } from "../ui/states";
import type { View } from "./view";

type Findings = ApiWhy["groups"][number]["common"];

/** What sets the chosen group's messages apart. It reads thousands of messages, so it does not refresh by itself. */
export function Factors({ view, group }: { view: View; group: string }): ReactNode {
  const query = useRead<ApiWhy>("why", { ...view.shelf, group }, () => false);
  if (query.data?.groups.length === 0) return null;
  return (
    <Panel title="What sets this group apart">
      <Loaded query={query}>
        {({ groups, total, scanned, warnings }) =>
          groups.map(({ id, factors, common, summary, comparedWith }) => (
            <div key={id} className="factors">
              <Warnings texts={warnings} />
              <FindingList view={view} findings={factors} />
              <p>
                {scanned < total && `The newest ${figure(scanned)} of ${figure(total)} messages were read. `}
                {summary}
                {comparedWith === "nothing" && (
                  <>
                    {" "}
                    <code>lazaret why</code> with <code>--baseline 20s</code> compares with healthy traffic.
                  </>
                )}
                {common.length > 0 && " Most of the group shares these values, which healthy messages may have too:"}
              </p>
              <FindingList view={view} findings={common} />
            </div>
          ))
        }
      </Loaded>
    </Panel>
  );
}

function FindingList({ view, findings }: { view: View; findings: Findings }): ReactNode {
  if (findings.length === 0) return null;
  return (
    <ul>
      {findings.map(({ where, text, share }) => (
        <li key={where}>
          <meter value={share} aria-label="Share of the group" />
          <a href={view.link({ where })} aria-current={where === view.filter.where} title={`Filter by ${where}`}>
            {text}
          </a>
        </li>
      ))}
    </ul>
  );
}
