import { describeStop } from "../../operations/archiver/attempts.js";
import { type AlertRule, counted, inQueue } from "./rule.js";

/** After failed attempts, Lazaret has stopped archiving or peeking at a queue until an operator resumes it. */
export const readingStopped: AlertRule<unknown> = {
  about: "queues that are no longer read",
  advice: "Check the link to the broker and the process's memory, and then resume it in the console.",
  find: ({ snapshot }) =>
    snapshot.stops.map((stop) => {
      const what = stop.reader === "archiver" ? "archived" : "looked at";
      const summary = `is no longer ${what}: Lazaret stopped after ${counted(stop.attempts, "failed attempt")}`;
      return { ...inQueue(snapshot, stop.queue, summary), advice: describeStop(stop) };
    }),
  canObserve: ({ snapshot }) => snapshot.archiveRead,
};
