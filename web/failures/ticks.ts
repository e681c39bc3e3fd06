import { useEffect, useState } from "react";
import { currentPath } from "../route";
import type { View } from "./view";

const NONE = { scope: "", ids: new Set<string>() };
let kept = NONE;

/**
 * The ids that are ticked in this view, also those that it no longer lists. They outlast a visit to a message and a
 * newer look, since without them the buttons would act on everything.
 */
export function useTicks({ from, shelf, filter }: View): [ReadonlySet<string>, (ids?: Set<string>) => void] {
  // What was ticked in another view is out of sight, and must not be acted on.
  const scope = JSON.stringify([from, shelf.vhost, shelf.queue, shelf.state, filter]);
  const [ticked, setTicked] = useState(kept);
  useEffect(
    () => () => {
      if (!["/failures", "/message"].includes(currentPath())) kept = NONE;
    },
    [],
  );
  const tick = (ids = NONE.ids): void => {
    kept = { scope, ids };
    setTicked(kept);
  };
  return [ticked.scope === scope ? ticked.ids : NONE.ids, tick];
}
