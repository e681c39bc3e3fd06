const TIME_WITHOUT_ZONE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?))?$/i;
/** A string in quotes, which is passed over, or one of the two variables. */
const ARRIVAL_VARIABLE = /"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|(?<![\w.])(routingKey|exchange)\b/g;

/** A condition as the person meant it: without spaces around it, and with a time in the zone that the page shows. */
export function cleaned(name: string, typed = ""): string {
  return name === "since" ? withZone(typed.trim()) : typed.trim();
}

function withZone(since: string): string {
  const [, date, clock = "00:00"] = TIME_WITHOUT_ZONE.exec(since) ?? [];
  const minutes = -new Date(`${date}T${clock}`).getTimezoneOffset();
  if (!date || Number.isNaN(minutes)) return since;
  const offset = new Date(Math.abs(minutes) * 60_000).toISOString().slice(11, 16);
  return `${date}T${clock}${minutes < 0 ? "-" : "+"}${offset}`;
}

/** The filter with the route by which a message was published in place of that by which it reached the DLQ. */
export function withOriginalRoute(where: string): string {
  return where.replace(ARRIVAL_VARIABLE, (text, variable?: string) =>
    variable ? `failure.original${variable === "exchange" ? "Exchange" : "RoutingKey"}` : text,
  );
}
