import { useSyncExternalStore } from "react";

/** Takes the reason that the person typed, or null if they gave up. */
type Answer = (reason: string | null) => void;

let waiting: Answer | null = null;
const listeners = new Set<() => void>();

function setWaiting(answer: Answer | null): void {
  waiting = answer;
  for (const listener of listeners) listener();
}

/** Has `ReasonPrompt` ask for a reason. */
export function askForReason(): Promise<string | null> {
  waiting?.(null);
  return new Promise((resolve) =>
    setWaiting((reason) => {
      setWaiting(null);
      resolve(reason);
    }),
  );
}

function subscribe(changed: () => void): () => void {
  listeners.add(changed);
  return () => void listeners.delete(changed);
}

/** How to answer the change that waits for a reason, if one does. */
export function useWaitingForReason(): Answer | null {
  return useSyncExternalStore(subscribe, () => waiting);
}
