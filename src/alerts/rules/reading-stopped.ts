import { describeStop } from "../../operations/archiver/attempts.js";
import { type AlertRule, counted, inQueue } from "./rule.js";

/** Failed attempts have stopped the archiving of a queue, or the looks at it, until an operator resumes that. */
export const readingStopped: AlertRule<unknown> = {
  about: "queues that are no longer read",
  advice: "Check the link to the broker and the process's memory, and then resume it in the console.",
  find: ({ picture }) =>
    picture.stops.map((stop) => {
      const what = stop.reader === "archiver" ? "archived" : "looked at";
      const summary = `is no longer ${what}: Lazaret stopped after ${counted(stop.attempts, "failed attempt")}`;
      return { ...inQueue(picture, stop.queue, summary), advice: describeStop(stop) };
    }),
  sees: ({ picture }) => picture.archiveRead,
};
