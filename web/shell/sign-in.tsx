import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useState } from "react";
import type { ApiSignInMethods } from "../../src/server/schemas/sso";
import { LIVE_MS } from "../api/read";
import { get } from "../api/request";
import { Loading, Problem } from "../ui/states";
import flag from "./flag.svg";

interface SignInProps {
  error: Error | null;
  isPending: boolean;
  onToken(token: string): void;
  onSso(home: string): void;
}

/** The address stays as it is, so a link from an alert leads where it should after signing in. */
export function SignIn({ error, isPending, onToken, onSso }: SignInProps): ReactNode {
  const [token, setToken] = useState("");
  // A restart can add single sign-on. The key is under that of the session, so that `forget` leaves it.
  const methods = useQuery({
    queryKey: ["session", "methods"],
    queryFn: () => get<ApiSignInMethods>("sign-in-methods"),
    refetchInterval: LIVE_MS,
  });
  if (!methods.isFetched) return <Loading />;
  const { ssoHome = null, hasTokens = true } = methods.data ?? {};
  return (
    <main className="sign-in">
      <form
        className="panel stack"
        onSubmit={(event) => {
          event.preventDefault();
          onToken(token.trim());
        }}
      >
        <img src={flag} alt="" width={28} height={28} />
        <h1>Sign in to Lazaret</h1>
        {ssoHome && (
          <>
            <Problem error={error} />
            <button type="button" className="primary" disabled={isPending} onClick={() => onSso(ssoHome)}>
              Sign in with your company account
            </button>
          </>
        )}
        {(hasTokens || !ssoHome) && (
          <>
            <label className="field">
              {ssoHome ? "Or use a token" : "Token"}
              <input
                type="password"
                autoComplete="current-password"
                required
                // biome-ignore lint/a11y/noAutofocus: the page has nothing else on it
                autoFocus={!ssoHome}
                value={token}
                onChange={(event) => setToken(event.target.value)}
              />
            </label>
            {!ssoHome && <Problem error={error} />}
            <button type="submit" className={ssoHome ? undefined : "primary"} disabled={isPending}>
              {isPending ? "Signing in…" : "Sign in"}
            </button>
          </>
        )}
        {!ssoHome && (
          <p className="quiet">
            Use a token from the service's config or <code>LAZARET_TOKEN</code>, or the one that it printed at its first
            start. If that one is lost, <code>lazaret serve --new-token</code> prints another.
          </p>
        )}
      </form>
    </main>
  );
}
