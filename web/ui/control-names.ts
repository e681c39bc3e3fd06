const UNDER_MORE = 'under "Destination and more"';

/** What stands in the console for each option of an operation. Any other is a setting of the service. */
const CONTROLS: ReadonlyMap<string, string> = new Map([
  ["to", `"Send to" ${UNDER_MORE}`],
  ["editBody", `"Unwrap a framework's error envelope" ${UNDER_MORE}`],
  ["allowKeyChange", `"Allow a route that changes the routing key" ${UNDER_MORE}`],
  ["maxDeaths", '"Stop after this many die again" in the next replay'],
  ["group", "a failure group"],
  ["where", "a filter"],
  ["search", "a search"],
  ["limit", "ticked rows"],
]);

/** The label of the control that fills each field of a request. */
const LABELS: ReadonlyMap<string, string> = new Map([
  ["search", "Search"],
  ["where", "Filter"],
  ["since", "Since"],
  ["group", "Group"],
  ["rate", "Messages a second"],
  ["canaryWaitMs", "Canary wait, in milliseconds"],
  ["maxDeaths", "Stop after this many die again"],
  ["to", "Queue name"],
  ["headers", "Header"],
]);

/** An operation does not know who calls it, so its texts name options and commands. This names the console's controls. */
export function withControlNames(text: string): string {
  return text
    .replace(/^(?:selection\.)?(\w+)(?:\.\S+)?: /, (all, field) => (LABELS.has(field) ? `${LABELS.get(field)}: ` : all))
    .replace(/"lazaret peek"(?: with the option "archived")? shows/g, "The Failures page shows")
    .replace(' The vhost comes from the option "url".', "")
    .replace(/ To get them out: lazaret export .*/, "")
    .replace(/, or the option "to" with "original"/g, ' or its choice "The original exchange"')
    .replace(/(Add|add)(?= the option "(?:editBody|allowKeyChange)")/g, (verb) => (verb === "Add" ? "Tick" : "tick"))
    .replace(/the option "(\w+)"/g, (_, option) => CONTROLS.get(option) ?? `the service's setting "${option}"`);
}
