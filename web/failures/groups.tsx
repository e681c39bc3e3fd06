import { type ReactNode, useState } from "react";
import type { ApiGroupList } from "../../src/server/schemas/messages";
import { useRead } from "../api/read";
import { Choice } from "../ui/choice";
import { FailureName } from "../ui/failure-name";
import { figure } from "../ui/figures";
import { Panel } from "../ui/page";
import { Histogram } from "../ui/sparks";
import { Empty, Loaded } from "../ui/states";
import { Ago } from "../ui/time";
import { GroupNote } from "./note";
import type { View } from "./view";

const FOLDED = 6;
export const STATES = [
  ["open", "Open"],
  ["replaying", "Replaying"],
  ["replayed", "Replayed"],
  ["discarded", "Discarded"],
] as const;

export function Groups({ view }: { view: View }): ReactNode {
  const query = useRead<ApiGroupList>("groups", view.shelf);
  const [isUnfolded, setUnfolded] = useState(false);
  const chosen = view.filter.group;
  const states = view.from === "archive" && (
    <Choice
      label="State"
      options={STATES}
      value={view.shelf.state}
      onChange={(state) => location.assign(view.link({ state }))}
    />
  );
  return (
    <Panel title="Failure groups" aside={states}>
      <Loaded query={query}>
        {({ groups, more }) => {
          if (groups.length === 0) return <Empty title={`No ${view.shelf.state} dead letters.`} />;
          const shown = groups.filter(({ id }, index) => isUnfolded || index < FOLDED || id === chosen);
          return (
            <>
              <table className="rows">
                <thead>
                  <tr>
                    <th>Failure</th>
                    <th className="number">Count</th>
                    <th>Last 24 hours</th>
                    <th className="number">First seen</th>
                    <th className="number">Last seen</th>
                  </tr>
                </thead>
                <tbody>
                  {shown.map((group) => (
                    <tr key={group.id} className={group.id === chosen ? "chosen" : undefined}>
                      <td className="lead fill">
                        <a
                          className="plain"
                          href={view.link({ group: group.id === chosen ? undefined : group.id })}
                          aria-current={group.id === chosen}
                        >
                          <FailureName of={group} />
                          <small>
                            {group.failedQueue && `in ${group.failedQueue} · `}group {group.id}
                          </small>
                        </a>
                        <GroupNote view={view} group={group.id} note={group.note} />
                      </td>
                      <td className={view.shelf.state === "open" ? "number count" : "number"} data-label="Count">
                        {figure(group.count)}
                      </td>
                      <td className="chart">
                        <Histogram counts={group.histogram} />
                      </td>
                      <td className="number" data-label="First">
                        <Ago at={group.firstAt} />
                      </td>
                      <td className="number" data-label="Last">
                        <Ago at={group.lastAt} />
                      </td>
                    </tr>
                  ))}
                </tbody>
              </table>
              {shown.length < groups.length && (
                <div className="more">
                  <button type="button" onClick={() => setUnfolded(true)}>
                    Show {more ? "the largest" : "all"} {figure(groups.length)} groups
                  </button>
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </Panel>
  );
}
