import { needsTailCopies } from "../../queue/delivery-count.js";
import type { SettingKey } from "../../topology/effective.js";
import type { ModelQueue } from "../../topology/model/queue.js";
import type { Loss } from "../../topology/model/trace.js";

/** Whether looking at the queue again and again, with any other tool, destroys its messages. */
export function lookingDestroys({ settings }: ModelQueue): boolean {
  return needsTailCopies({ known: "everything", settings });
}

/** The ways in which a DLQ loses what it holds, in sentences that name the setting to blame. */
export function hazardsOf(dlq: ModelQueue): string[] {
  const { name, settings } = dlq;
  const hazards: [SettingKey, boolean, string][] = [
    ["delivery-limit", lookingDestroys(dlq), `drops a message that is looked at ${lastLook(dlq)}`],
    ["message-ttl", settings.messageTtlMs !== undefined, `lets messages expire after ${settings.messageTtlMs} ms`],
    ["expires", settings.expiresMs !== undefined, `is deleted when unused for ${settings.expiresMs} ms`],
    ["max-length", settings.maxLength !== undefined, `holds at most ${settings.maxLength} messages`],
    ["max-length-bytes", settings.maxBytes !== undefined, `holds at most ${settings.maxBytes} bytes`],
  ];
  return hazards.filter(([, holds]) => holds).map(([key, , harm]) => `DLQ "${name}" ${harm}. ${blame(dlq, key)}`);
}

function lastLook({ settings: { deliveryLimit = 0 } }: ModelQueue): string {
  return deliveryLimit === 0 ? "once" : `${deliveryLimit + 1} times`;
}

/** A sentence that names where a limit is set. Of an argument and the policies, the lowest value applies. */
function blame({ arguments: args, policies, operatorPolicies, settings }: ModelQueue, key: SettingKey): string {
  const [user, operator] = [policies.winner, operatorPolicies.winner];
  const sources: [unknown, string][] = [
    [args[`x-${key}`], `Its argument x-${key} (${args[`x-${key}`]}) overrides any policy: only a new queue helps.`],
    [operator?.definition[key], `Operator policy "${operator?.name}" overrides any policy: ask for it to be changed.`],
    [user?.definition[key], `Policy "${user?.name}" sets that.`],
  ];
  // Before 4.0, a negative delivery limit is the strictest of all. Since then it is none.
  const rank = (value: unknown): number =>
    typeof value === "number" && (value >= 0 || settings.deliveryLimit === 0) ? value : Number.MAX_VALUE;
  const [value, sentence] = sources.reduce((lowest, source) => (rank(source[0]) < rank(lowest[0]) ? source : lowest));
  return value === undefined ? "That is the broker's default." : sentence;
}

/** Why a dead letter reaches no queue, as a clause. `show` quotes or escapes a name, which is untrusted. */
export function describeLoss({ cause, path, exit }: Loss, show = (name: string): string => `"${name}"`): string {
  const queue = show(path.at(-1) ?? "");
  if (!exit) return `${queue} has no dead-letter exchange`;
  const exchange = exit.exchange === "" ? "the default exchange" : `exchange ${show(exit.exchange)}`;
  if (cause === "missing-dlx") return `${queue} dead-letters to ${exchange}, which does not exist`;
  if (cause === "cycle") return `${queue} dead-letters in a cycle, which the broker breaks`;
  const key = `${exit.key.exact ? "key" : "keys like"} ${show(exit.key.text)}`;
  return `${queue} dead-letters to ${exchange}, which has no queue for ${key}`;
}
