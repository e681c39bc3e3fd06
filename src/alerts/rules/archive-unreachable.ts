import type { AlertRule } from "./rule.js";

/** The archive cannot be read or written. It is one alert, whatever the number of vhosts. */
export const archiveUnreachable: AlertRule<unknown> = {
  about: "outages of the archive",
  advice: "Check the database and its disk. Dead letters wait in the broker meanwhile.",
  find: ({ archive: { ok, error } }) =>
    ok ? [] : [{ vhost: null, queue: null, group: null, summary: "The archive is unreachable", advice: error }],
  canObserve: () => true,
};
