import type { ReactNode } from "react";
import type { ApiStep } from "../../src/server/schemas/failure";
import type { ApiMessage } from "../../src/server/schemas/messages";
import { figure, span } from "../ui/figures";
import { Panel } from "../ui/page";
import type { Tone } from "../ui/states";
import { Clock } from "../ui/time";

const STEPS: Record<ApiStep["kind"], [Tone, string]> = {
  published: ["plain", "Published"],
  replayed: ["busy", "Replayed"],
  attempted: ["warn", "Attempted"],
  waited: ["plain", "Waited"],
  died: ["bad", "Dead-lettered"],
  failed: ["bad", "Failed"],
  parked: ["warn", "Parked"],
};
const EVENT_TONES: ReadonlyMap<string, Tone> = new Map([
  ["replayed", "good"],
  ["replaying", "busy"],
  ["edited", "busy"],
  ["reverted", "busy"],
  ["died-again", "bad"],
]);

/** What the message's headers record, and then what the archive has done with it. */
export function Journey({ steps, history = [] }: { steps: ApiStep[]; history?: ApiMessage["history"] }): ReactNode {
  const stops = [
    ...steps.map(({ kind, at, count, text }) => {
      const [tone, name] = STEPS[kind];
      return { tone, at, text, name: (count ?? 1) > 1 ? `${name} × ${figure(count)}` : name };
    }),
    ...history.map(({ kind, at, actor, note }) => ({
      ...{ at, tone: EVENT_TONES.get(kind) ?? "plain", name: kind.replaceAll("-", " ") },
      text: [actor && `By ${actor}.`, note].filter(Boolean).join(" "),
    })),
  ];
  const gapBefore = (index: number): string => {
    const before = stops.slice(0, index).findLast(({ at }) => at)?.at;
    const ms = Date.parse(stops[index]?.at ?? "") - Date.parse(before ?? "");
    return ms >= 1000 ? `${span(ms)} later · ` : "";
  };
  return (
    <Panel title="Journey">
      <ol className="journey">
        {stops.map(({ tone, name, at, text }, index) => (
          <li key={index} className={tone}>
            <b>{name}</b>
            {at && (
              <span className="when">
                {gapBefore(index)}
                <Clock at={at} />
              </span>
            )}
            {text && <p>{text}</p>}
          </li>
        ))}
      </ol>
    </Panel>
  );
}
