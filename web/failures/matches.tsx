import { type ReactNode, useState } from "react";
import { isRefused } from "../api/request";
import { counted, figure } from "../ui/figures";
import { Problem, Warnings } from "../ui/states";
import { useCount } from "./count";
import type { View } from "./view";

/** How many messages a filter selects, and what it could not judge, over the whole list and not only the rows read. */
export function Matches({ view: { from, shelf, filter } }: { view: View }): ReactNode {
  const [isStopped, setStopped] = useState(false);
  const { count, isWhole, error } = useCount({ ...shelf, ...filter }, isStopped);
  if (isRefused(error, "INVALID_INPUT")) return <Problem error={error} />;
  const { selected = 0, scanned = 0, warnings = [] } = count ?? {};
  const among = counted(scanned, from === "queue" ? "message" : `${shelf.state} message`);
  return (
    <>
      {count && (
        <p className="scope" role="status">
          <b>
            {!isWhole && "At least "}
            {counted(selected, "match", "matches")}
          </b>{" "}
          {isWhole
            ? `in ${among}${from === "queue" ? " of the look" : ""}.`
            : `in the ${figure(scanned)} counted so far.`}{" "}
          {count.cursor !== null && !error && (
            <button type="button" className="bare" onClick={() => setStopped(!isStopped)}>
              {isStopped ? "Count on" : "Stop counting"}
            </button>
          )}
        </p>
      )}
      <Problem error={error} />
      <Warnings texts={warnings.map((warning) => (isWhole ? warning : `So far: ${warning}`))} />
    </>
  );
}
