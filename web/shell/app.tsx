import { useMutation, useQuery } from "@tanstack/react-query";
import { type ReactNode, useLayoutEffect } from "react";
import { SESSION_KEY } from "../api/cache";
import { LIVE_MS } from "../api/read";
import { isTemporary } from "../api/request";
import { identityOf, readSession, SessionContext, signIn } from "../api/session";
import { startSso, takeSsoStep } from "../api/sso";
import { replace, useRoute } from "../route";
import { ReasonPrompt } from "../ui/reason";
import { Loading, Notice } from "../ui/states";
import { Toasts } from "../ui/toast";
import { Shell } from "./shell";
import { SignIn } from "./sign-in";

const ssoStep = takeSsoStep();

export function App(): ReactNode {
  const { path, params } = useRoute();
  const session = useQuery({
    queryKey: SESSION_KEY,
    queryFn: readSession,
    refetchInterval: ({ state }) => (state.data === null ? false : LIVE_MS),
  });
  const { mutate, error, isPending, variables } = useMutation({
    mutationFn: (step: () => Promise<void>) => step(),
    gcTime: 0,
  });
  useLayoutEffect(() => {
    if (ssoStep) mutate(ssoStep);
  }, [mutate]);

  // A query without data forgets its error while it tries again.
  const isAway = session.error ? isTemporary(session.error) : session.errorUpdateCount > 0;
  const isLink = path === "/sign-in";
  const { token } = params;
  useLayoutEffect(() => {
    if (!isLink) return;
    replace("/");
    if (token) mutate(() => signIn(token));
  }, [isLink, token, mutate]);

  if (session.data && !isLink && !isPending) {
    return (
      <SessionContext key={identityOf(session.data)} value={session.data}>
        <Toasts>
          <Shell />
        </Toasts>
        <ReasonPrompt />
      </SessionContext>
    );
  }
  // Until the service has answered, it is not known whether a sign-in is needed.
  if (session.data === undefined && isAway && !isLink) {
    return (
      <main className="sign-in">
        <Notice tone="bad" title="The console cannot start.">
          The Lazaret service or its archive does not answer. This page recovers by itself.
        </Notice>
      </main>
    );
  }
  if (isLink || session.isPending || (isPending && variables === ssoStep)) return <Loading />;
  return (
    <SignIn
      error={error ?? session.error}
      isPending={isPending}
      onToken={(given) => mutate(() => signIn(given))}
      onSso={(home) => mutate(() => startSso(home))}
    />
  );
}
