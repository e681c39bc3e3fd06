import { useMemo, useSyncExternalStore } from "react";

// The whole view is in the address's fragment, so a link restores it and no proxy's log sees a search.

export type Params = Record<string, string | number | boolean | null | undefined>;

export interface Route {
  path: string;
  params: Record<string, string | undefined>;
}

/** With its "?". What is empty or absent is left out. */
export function queryOf(params: Params): string {
  const given = Object.entries(params).filter(([, value]) => (value ?? "") !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query && `?${query}`;
}

export function href(path: string, params: Params = {}): string {
  return `#${path}${queryOf(params)}`;
}

export function go(path: string, params: Params = {}): void {
  location.hash = href(path, params);
}

function routeOf(hash: string): Route {
  const [, path, query] = /^#?([^?]*)(.*)$/s.exec(hash) ?? [];
  return { path: path || "/", params: Object.fromEntries(new URLSearchParams(query)) };
}

/** Goes there without leaving the present address in the tab's history. */
export function replace(path: string, params: Params = {}): void {
  history.replaceState(null, "", href(path, params));
  dispatchEvent(new HashChangeEvent("hashchange"));
}

// The address changes a moment before its event. All components move on together, at the event, so that a page which
// renders in between does not take the next page's parameters for its own.
let shownHash = location.hash;
const listeners = new Set<() => void>();
addEventListener("hashchange", () => {
  shownHash = location.hash;
  for (const listener of listeners) listener();
});

/** A `replace` that nobody asked for. It does nothing once the person is on the way to another address. */
export function redirect(path: string, params: Params = {}): void {
  if (location.hash === shownHash) replace(path, params);
}

/** The path in the address bar, which can be ahead of the page on show. */
export function currentPath(): string {
  return routeOf(location.hash).path;
}

function subscribe(changed: () => void): () => void {
  listeners.add(changed);
  return () => void listeners.delete(changed);
}

export function useRoute(): Route {
  const hash = useSyncExternalStore(subscribe, () => shownHash);
  return useMemo(() => routeOf(hash), [hash]);
}
