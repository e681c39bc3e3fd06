import type { ReactNode } from "react";
import type { ApiQueue } from "../../src/server/schemas/queues";
import { counted, figure } from "../ui/figures";
import { Empty } from "../ui/states";
import { STATES } from "./groups";
import type { View } from "./view";

/** An empty result, with what was not searched. */
export function NoMatch({ view, queue: { look, inBroker, inArchive } }: { view: View; queue: ApiQueue }): ReactNode {
  const { from, shelf, filter } = view;
  const unseen = look ? Math.max(look.total, inBroker ?? 0) - look.seen : 0;
  return (
    <Empty title="No message matches.">
      {filter.group && (
        <p>
          Only one group was searched. <a href={view.link({ group: null })}>Search all groups</a>
        </p>
      )}
      {from === "queue" && look && (
        <p>
          Only the {counted(look.seen, "message")} of the last look {look.seen === 1 ? "was" : "were"} searched
          {unseen > 0 ? (
            <>
              , and not the other {figure(unseen)} in the queue. <code>lazaret peek</code> searches them all.
            </>
          ) : (
            ", and none that arrived after it."
          )}
        </p>
      )}
      {from === "queue" && Boolean(inArchive) && (
        <p>
          <a href={view.link({ from: "archive" })}>Search the {figure(inArchive)} in the archive</a>
        </p>
      )}
      {from === "archive" && (
        <p>
          Only {shelf.state} messages were searched
          {inBroker !== 0 && `, and not ${inBroker === null ? "any" : `the ${figure(inBroker)}`} still in the broker`}.
          Search the others:
          {STATES.filter(([state]) => state !== shelf.state).map(([state], index) => (
            <span key={state}>
              {index > 0 && ","} <a href={view.link({ state })}>{state}</a>
            </span>
          ))}
        </p>
      )}
    </Empty>
  );
}
