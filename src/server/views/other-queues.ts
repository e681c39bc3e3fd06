import { type Caller, maySee } from "../../auth/caller.js";

/** Stands for the name of a queue that the caller may not see. */
export const OTHER_QUEUE = "(another team's queue)";

/** The name, or `OTHER_QUEUE` if the caller may not see that queue. */
export function shownName(caller: Caller, vhost: string, queue: string): string {
  return maySee(caller, { vhost, queue }) ? queue : OTHER_QUEUE;
}

/** Gives a function that takes these queues' names out of one of Lazaret's sentences, which put names in quotes. */
export function withoutNames(hidden: readonly string[]): (text: string) => string {
  const names = new Set(hidden);
  const withQuotes = hidden.filter((name) => name.includes('"'));
  return (text) =>
    withQuotes
      .reduce((rest, name) => rest.replaceAll(`"${name}"`, OTHER_QUEUE), text)
      // Every stretch between two quotes is tried, since a quote inside a name would upset any pairing.
      .split('"')
      .map((part) => (names.has(part) ? OTHER_QUEUE : part))
      .join('"')
      .replaceAll(`"${OTHER_QUEUE}"`, OTHER_QUEUE);
}
