import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import { isRefused } from "./request";

export const SESSION_KEY = ["session"];
/** The first part of the key of everything that a change can make stale. */
export const READ = "read";

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    // The browser's idea of being offline says nothing about a service on this machine.
    queries: { networkMode: "always", retry: (count, error) => count < 3 && isRefused(error, "BUSY") },
    mutations: { networkMode: "always" },
  },
});

function noticeSignOut(error: Error): void {
  if (isRefused(error, "UNAUTHENTICATED") && cache.getQueryData(SESSION_KEY)) cache.setQueryData(SESSION_KEY, null);
  // Another tab has signed in, which changes the cookie's CSRF token.
  if (isRefused(error, "CROSS_SITE") && cache.getQueryData(SESSION_KEY)) {
    void cache.invalidateQueries({ queryKey: SESSION_KEY }, { cancelRefetch: false });
  }
}

export function refresh(): Promise<void> {
  return cache.invalidateQueries({ queryKey: [READ] });
}

/** So that nothing which one token was shown is shown to the next. */
export function forget(): void {
  cache.removeQueries({ predicate: ({ queryKey }) => queryKey[0] !== SESSION_KEY[0] });
}
