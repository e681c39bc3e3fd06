import { createContext, useContext } from "react";
import { covers, type Subject } from "../../src/auth/scope";
import type { ApiSession } from "../../src/server/schemas/session";
import { cache, forget, SESSION_KEY } from "./cache";
import { send } from "./change";
import { apiUrl, get, isRefused, RequestError, request } from "./request";

export const SessionContext = createContext<ApiSession | null>(null);

/** Only for what is shown after signing in. */
export function useSession(): ApiSession {
  return useContext(SessionContext) as ApiSession;
}

/** Whether the person is an operator on this queue, or on every one of these. */
export function useMayOperate(...places: Subject[]): boolean {
  const { grants } = useSession();
  return places.every((place) => grants.some((grant) => grant.role === "operator" && covers(grant, place)));
}

/** Differs between two sessions, and when a restart has changed what one may see. */
export function identityOf(session: ApiSession | null | undefined): string {
  return JSON.stringify([session?.csrfToken, session?.grants, session?.masked]);
}

/** Null where nobody is signed in. If the session is no longer the same, all that was read before is forgotten. */
export async function readSession(): Promise<ApiSession | null> {
  const session = await get<ApiSession>("session").catch((error: unknown) => {
    if (isRefused(error, "UNAUTHENTICATED")) return null;
    throw error;
  });
  if (identityOf(session) !== identityOf(cache.getQueryData(SESSION_KEY))) forget();
  return session;
}

/** The tabs of one console share a cookie, so each tells the others when it signs in or out. */
const otherTabs = new BroadcastChannel(`lazaret-session ${new URL(apiUrl("session"), location.href).pathname}`);
otherTabs.onmessage = () => {
  forget();
  void cache.resetQueries({ queryKey: SESSION_KEY });
};

/** Trades the token for a cookie that scripts cannot read. The token is kept nowhere. */
export async function signIn(token: string): Promise<void> {
  if (!/^[!-~]+$/.test(token)) {
    throw new RequestError("UNAUTHENTICATED", "A token has only ASCII characters, and no spaces. Copy it again.");
  }
  const headers = { authorization: `Bearer ${token}` };
  await become(await request<ApiSession>(apiUrl("session"), { method: "POST", headers }));
}

export async function signOut(): Promise<void> {
  await send("session", {}, "DELETE");
  await become(null);
}

export async function become(session: ApiSession | null): Promise<void> {
  otherTabs.postMessage("changed");
  await cache.cancelQueries();
  forget();
  cache.setQueryData(SESSION_KEY, session);
}
