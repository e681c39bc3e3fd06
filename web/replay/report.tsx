import type { ReactNode } from "react";
import type { ApiJob } from "../../src/server/schemas/jobs";
import { withControlNames } from "../ui/control-names";
import { counted, figure } from "../ui/figures";
import { Notice, Warnings } from "../ui/states";

type Outcome = NonNullable<ApiJob["report"]>;

/** Any other reason is one for which a message stays where it was. */
const OUTCOMES: ReadonlyMap<string, [one: string, many: string]> = new Map([
  ["gone", ["message was no longer there", "messages were no longer there"]],
  ["probably-sent", ["message was probably sent", "messages were probably sent"]],
]);

function titleOf({ reason, count }: Outcome["reasons"][number]): string {
  const [one, many] = OUTCOMES.get(reason) ?? ["message stays", "messages stay"];
  return `${counted(count, one, many)}.`;
}

/** Where messages go and why some stay: of a plan, or of a run. */
export function Report({ report, isPlan }: { report: Outcome; isPlan: boolean }): ReactNode {
  const stays = report.reasons.filter(({ reason }) => reason !== "dry-run");
  return (
    <>
      {report.destinations.length > 0 && (
        <ul className="destinations" aria-label="Destinations">
          {report.destinations.map(({ exchange, queue, selected, replayed }) => (
            <li key={JSON.stringify([exchange, queue])}>
              <b>{figure(isPlan ? selected : replayed)}</b> {!isPlan && "sent "}to{" "}
              {queue === null ? "exchange" : "queue"} <code>{queue ?? exchange}</code>
            </li>
          ))}
        </ul>
      )}
      {stays.map((stay) => (
        <Notice key={stay.reason + stay.detail} tone="warn" title={titleOf(stay)}>
          {stay.detail}
        </Notice>
      ))}
      <Warnings texts={report.warnings} />
      {report.resets.map(({ dialect, action, omitted, count }) => (
        <p key={dialect + action + omitted} className="quiet">
          {dialect}, {counted(count, "message")}: {action} {omitted && `(not done: ${withControlNames(omitted)})`}
        </p>
      ))}
    </>
  );
}
