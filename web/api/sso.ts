import type { ApiSession } from "../../src/server/schemas/session";
import type { ApiSsoStart } from "../../src/server/schemas/sso";
import { apiUrl, request } from "./request";
import { become } from "./session";

// The provider sends the browser back to the console, which hands its answer to the service. That request comes from
// the console's own origin, so it carries SameSite=Strict cookies and passes the check for other sites.

/** The view to return to stays in this tab, and is only ever used as a fragment, so it cannot lead to another site. */
const VIEW_KEY = "lazaret-view-before-sign-in";
const START = "sso";

/** `home` is where the provider will send the browser back. The sign-in's cookie has to be set there. */
export async function startSso(home: string): Promise<void> {
  if (new URL(home).href === location.origin + location.pathname) return goToProvider();
  location.assign(`${home}?${START}${location.hash}`);
}

async function goToProvider(): Promise<void> {
  const { url } = await post<ApiSsoStart>("sso-start", {});
  sessionStorage.setItem(VIEW_KEY, location.hash);
  location.assign(url);
}

function post<Reply>(path: string, body: object): Promise<Reply> {
  const headers = { "content-type": "application/json" };
  return request(apiUrl(path), { method: "POST", headers, body: JSON.stringify(body) });
}

/** The step of a sign-in that the page was opened for, if any. It takes the provider's code out of the address. */
export function takeSsoStep(): (() => Promise<void>) | undefined {
  const address = new URL(location.href);
  const query = address.search;
  const isAnswer = address.searchParams.has("state");
  if (!isAnswer && !address.searchParams.has(START)) return undefined;
  address.search = "";
  if (isAnswer) {
    address.hash = sessionStorage.getItem(VIEW_KEY) ?? "";
    sessionStorage.removeItem(VIEW_KEY);
  }
  history.replaceState(null, "", address);
  dispatchEvent(new HashChangeEvent("hashchange"));
  return isAnswer ? async () => become(await post<ApiSession>("sso-finish", { query })) : goToProvider;
}
