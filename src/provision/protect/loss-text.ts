import type { Loss } from "../../topology/model/trace.js";

/** Why a dead letter gets nowhere, as a clause. `show` sets off a name, which is untrusted. */
export function describeLoss({ cause, path, exit }: Loss, show = (name: string): string => `"${name}"`): string {
  const queue = show(path.at(-1) ?? "");
  if (!exit) return `${queue} has no dead-letter exchange`;
  const exchange = exit.exchange === "" ? "the default exchange" : `exchange ${show(exit.exchange)}`;
  if (cause === "missing-dlx") return `${queue} dead-letters to ${exchange}, which does not exist`;
  if (cause === "cycle") return `${queue} dead-letters in a cycle, which the broker breaks`;
  const key = `${exit.key.exact ? "key" : "keys like"} ${show(exit.key.text)}`;
  return `${queue} dead-letters to ${exchange}, which has no queue for ${key}`;
}
