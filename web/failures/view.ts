import type { ApiSelection } from "../../src/server/schemas/fields";
import type { ApiQueue } from "../../src/server/schemas/queues";
import type { Target } from "../replay/target";
import { href, type Params, type Route } from "../route";
import { cleaned } from "./conditions";

/** What the failures page shows, as its address says. */
export interface View {
  from: "archive" | "queue";
  shelf: { vhost: string; queue: string; state: string; look?: string };
  filter: Pick<ApiSelection, "group" | "search" | "where" | "since">;
  order: string;
  /** The expression by whose values the messages are split. */
  groupBy: string | undefined;
  /** The address of this view with some of it changed. */
  link(changes: Params): string;
}

export function viewOf({ vhost, name, archived, look }: ApiQueue, params: Route["params"]): View {
  const from = archived || params.from === "archive" ? "archive" : "queue";
  const state = (from === "archive" && params.state) || "open";
  const conditions = ["group", "search", "where", "since"].map((name) => [name, cleaned(name, params[name])]);
  return {
    from,
    shelf: { vhost, queue: name, state, look: from === "queue" ? look?.id : undefined },
    filter: Object.fromEntries(conditions.filter(([, value]) => value)),
    order: params.order || "newest",
    groupBy: params.groupBy?.trim() || undefined,
    link: (changes) => href("/failures", { ...params, ...changes }),
  };
}

export function targetOf(
  { from, groupBy, shelf: { vhost, queue } }: View,
  selection: ApiSelection,
  what: string,
): Target {
  return {
    vhost,
    queue,
    from,
    what,
    groupBy,
    selection: Object.keys(selection).length > 0 ? selection : { all: true },
  };
}
