/** A snapshot for probes and dashboards. Taking one costs no call to the broker. */
export interface Health {
  /** `yellow`: paused, or closing. `red`: something is wrong. */
  readonly status: "green" | "yellow" | "red";
  /** For a liveness probe: false only where a restart may help, as with a stuck handler. An outage leaves it true. */
  readonly live: boolean;
  /** For a readiness probe: connected, not blocked by an alarm, and consuming. */
  readonly ready: boolean;
  /** Why it is not green, in words. */
  readonly problems: readonly string[];
}

const GREEN: Health = { status: "green", live: true, ready: true, problems: [] };

/** The health of a part that has one problem. `affects` names the probes that the problem fails. */
export function unhealthy(status: "yellow" | "red", problem: string, affects: { live?: false; ready?: false }): Health {
  return { ...GREEN, status, problems: [problem], ...affects };
}

/** The health of a whole, from that of its parts. */
export function worstOf(parts: readonly (Health | false | undefined)[]): Health {
  const all = parts.filter((part) => typeof part === "object");
  return {
    status: (["red", "yellow"] as const).find((status) => all.some((part) => part.status === status)) ?? "green",
    live: all.every((part) => part.live),
    ready: all.every((part) => part.ready),
    problems: [...new Set(all.flatMap((part) => part.problems))],
  };
}
