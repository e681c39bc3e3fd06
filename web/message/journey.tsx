import type { ReactNode } from "react";
import type { ApiStep } from "../../src/server/schemas/failure";
import type { ApiMessage } from "../../src/server/schemas/messages";
import type { ApiRetry } from "../../src/server/schemas/rules";
import { counted, figure, span } from "../ui/figures";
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

const DELAYED_BY: Record<ApiRetry["ruleState"], string> = {
  active: "",
  paused: " The rule is paused, so the try waits until an operator resumes it.",
  "backing-off": " The rule is backing off, so the try may come later.",
};

interface Stop {
  tone: Tone;
  name: string;
  at: string | null;
  text: string;
}

function retryStops({ rule, ruleState, status, attempts, maxAttempts, nextTryAt }: ApiRetry): Stop[] {
  if (status === "waiting") {
    const text = `Attempt ${attempts + 1} of ${maxAttempts}, by the rule "${rule}".${DELAYED_BY[ruleState]}`;
    return [{ tone: "busy", name: "Next try", at: nextTryAt, text }];
  }
  if (status !== "given-up") return [];
  const text = `The rule "${rule}" left it for a person after ${counted(attempts, "attempt")}.`;
  return [{ tone: "warn", name: "Given up", at: null, text }];
}

interface JourneyProps extends Partial<Pick<ApiMessage, "history" | "retry">> {
  steps: ApiStep[];
}

/** What the message's headers record, what the archive has done with it, and what a replay rule will do. */
export function Journey({ steps, history = [], retry }: JourneyProps): ReactNode {
  const stops: Stop[] = [
    ...steps.map(({ kind, at, count, text }) => {
      const [tone, name] = STEPS[kind];
      return { tone, at, text, name: (count ?? 1) > 1 ? `${name} × ${figure(count)}` : name };
    }),
    ...history.map(({ kind, at, actor, note }) => ({
      ...{ at, tone: EVENT_TONES.get(kind) ?? "plain", name: kind.replaceAll("-", " ") },
      text: [actor && `By ${actor}.`, note].filter(Boolean).join(" "),
    })),
  ];
  // A message can have been discarded or replayed by a person since the rule gave up, so that comes before the history.
  if (retry) stops.splice(retry.status === "waiting" ? stops.length : steps.length, 0, ...retryStops(retry));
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
