import { type ReactNode, useEffect, useState } from "react";
import type { ApiValuePage } from "../../src/server/schemas/messages";
import { usePages } from "../api/read";
import { counted, figure } from "../ui/figures";
import { Panel } from "../ui/page";
import { Loaded, Warnings } from "../ui/states";
import type { View } from "./view";

const FOLDED = 10;
const UNFOLDED = 500;

/** Splits the messages that the page selects by the value of an expression. */
export function Values({ view }: { view: View }): ReactNode {
  const { groupBy = "", shelf, filter } = view;
  const [draft, setDraft] = useState(groupBy);
  useEffect(() => setDraft(groupBy), [groupBy]);
  return (
    <Panel title="Group by">
      <form
        className="filters"
        onSubmit={(event) => {
          event.preventDefault();
          location.assign(view.link({ groupBy: draft.trim() }));
        }}
      >
        <label className="field where">
          Expression
          <input
            value={draft}
            placeholder="failure.originalRoutingKey, headers.task or body.status"
            spellCheck={false}
            autoCapitalize="none"
            onChange={(event) => setDraft(event.target.value)}
          />
        </label>
        <button type="submit">Split</button>
      </form>
      {groupBy && <Counts key={JSON.stringify([shelf, filter, groupBy])} view={view} />}
    </Panel>
  );
}

function Counts({ view }: { view: View }): ReactNode {
  const { shelf, filter, groupBy } = view;
  const pages = usePages<ApiValuePage>("values", { ...shelf, ...filter, groupBy }, () => false);
  const { data, error, hasNextPage, isFetching, fetchNextPage } = pages;
  const [isStopped, setStopped] = useState(false);
  const [most, setMost] = useState(FOLDED);
  const last = data?.pages.at(-1);
  useEffect(() => {
    if (last?.cursor && !isFetching && !error && !isStopped) void fetchNextPage({ cancelRefetch: false });
  }, [last, isFetching, error, isStopped, fetchNextPage]);

  const narrowed = (where: string): string =>
    !filter.where || filter.where === where ? where : `(${filter.where}) && ${where}`;
  return (
    <Loaded query={pages}>
      {({ pages: steps }) => {
        const values = joined(steps);
        const others = steps.reduce((sum, { otherValues }) => sum + otherValues, 0);
        const total = values.reduce((sum, { count }) => sum + count, others);
        return (
          <>
            <p className="scope" role="status">
              {(hasNextPage || others > 0) && "At least "}
              {counted(values.length, "value")} in {counted(total, "message")}
              {view.from === "queue" && " of the look"}
              {hasNextPage && " counted so far"}.{" "}
              {others > 0 && `There are too many values: the counts leave out ${counted(others, "message")}. `}
              {hasNextPage && !error && (
                <button type="button" className="bare" onClick={() => setStopped(!isStopped)}>
                  {isStopped ? "Count on" : "Stop counting"}
                </button>
              )}
            </p>
            {steps.length === 1 && <Warnings texts={last?.warnings ?? []} />}
            {values.length > 0 && (
              <table className="rows">
                <thead>
                  <tr>
                    <th>Value</th>
                    <th className="number">Count</th>
                  </tr>
                </thead>
                <tbody>
                  {values.slice(0, most).map(({ id, value, where, count }) => {
                    const text = value === null ? "(no value)" : value || "(empty)";
                    return (
                      <tr key={id}>
                        <td className="lead fill mono">
                          {where === null ? text : <a href={view.link({ where: narrowed(where) })}>{text}</a>}
                        </td>
                        <td className="number" data-label="Count">
                          {figure(count)}
                        </td>
                      </tr>
                    );
                  })}
                </tbody>
              </table>
            )}
            {most === FOLDED && values.length > FOLDED && (
              <div className="more">
                <button type="button" onClick={() => setMost(UNFOLDED)}>
                  Show the largest {figure(Math.min(values.length, UNFOLDED))}
                </button>
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

/** Each step counts only the messages that it read. */
function joined(steps: ApiValuePage[]): ApiValuePage["values"] {
  const byId = new Map<string, ApiValuePage["values"][number]>();
  for (const value of steps.flatMap(({ values }) => values)) {
    byId.set(value.id, { ...value, count: value.count + (byId.get(value.id)?.count ?? 0) });
  }
  return [...byId.values()].sort((a, b) => b.count - a.count);
}
