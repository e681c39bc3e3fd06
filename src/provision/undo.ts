import type { Change } from "../audit/change.js";
import { shellWord } from "../message/shell-word.js";

/** Shell commands that reverse changes. They hold no password: curl asks for it, unless RABBITMQ_PASSWORD is set. */
export interface Undo {
  /** The commands that restore every queue that existed before. They delete no message that has reached a DLQ. */
  undo: string[];
  /** The commands, to be run afterwards, that delete the new DLQs with all that they hold. */
  deleteDlqs: string[];
}

/** `url` is the management API's, and ends in "/api/". */
export function undoOf(
  changes: readonly Change[],
  { url, username, vhost }: Record<"url" | "username" | "vhost", string>,
): Undo {
  const login = `${shellWord(username)}"\${RABBITMQ_PASSWORD:+:$RABBITMQ_PASSWORD}"`;
  const curl = (method: string, kind: string, ...names: string[]): string =>
    `curl -fsS -u ${login} -X ${method} ${shellWord(url + [kind, vhost, ...names].map(encodeURIComponent).join("/"))}`;
  const created = (kind: "queue" | "exchange"): Set<string> =>
    new Set(changes.flatMap((change) => (change.kind === kind ? [change.name] : [])));
  const [queues, exchanges] = [created("queue"), created("exchange")];

  const result: Undo = { undo: [], deleteDlqs: [] };
  for (const change of changes.toReversed()) {
    if (change.kind === "queue") result.deleteDlqs.push(curl("DELETE", "queues", change.name));
    else if (change.kind === "exchange") result.undo.push(curl("DELETE", "exchanges", change.name));
    else if (change.kind === "policy") {
      const { policy, replaces, queue } = change;
      const command = replaces
        ? `${curl("PUT", "policies", policy.name)} -H content-type:application/json -d ${shellWord(JSON.stringify(replaces))}`
        : curl("DELETE", "policies", policy.name);
      // A new DLQ keeps its exempting policy for as long as it exists.
      result[queues.has(queue) ? "deleteDlqs" : "undo"].push(command);
    } else if (!exchanges.has(change.exchange)) {
      // The API names a binding by its key, encoded once more, with "~" reserved for the empty key.
      const key = encodeURIComponent(change.routingKey).replaceAll("~", "%7E") || "~";
      result.undo.push(curl("DELETE", "bindings", "e", change.exchange, "q", change.queue, key));
    }
  }
  return result;
}
