import { useMutation } from "@tanstack/react-query";
import { type ComponentType, type ReactNode, useEffect, useRef } from "react";
import { covers } from "../../src/auth/scope";
import { Activity } from "../activity/activity";
import { signOut, useSession } from "../api/session";
import { ApprovalPage } from "../approvals/approval";
import { Approvals, WaitingCount } from "../approvals/approvals";
import { Decoder } from "../decoder/decoder";
import { Failures } from "../failures/failures";
import { Find } from "../find/find";
import { MessagePage } from "../message/message";
import { Overview } from "../overview/overview";
import { JobPage } from "../replay/job";
import { href, useRoute } from "../route";
import { Topology } from "../topology/topology";
import { Page } from "../ui/page";
import { moveInRows } from "../ui/row-keys";
import { Empty, Problem } from "../ui/states";
import { Boundary } from "./boundary";
import flag from "./flag.svg";
import { Outages } from "./outages";
import { Theme } from "./theme";

/** A page with a `name` is in the navigation. One without belongs `under` another. */
const PAGES: readonly { path: string; View: ComponentType; name?: string; under?: string }[] = [
  { path: "/", View: Overview, name: "Overview" },
  { path: "/failures", View: Failures, name: "Failures" },
  { path: "/message", View: MessagePage, under: "/failures" },
  { path: "/find", View: Find, name: "Find" },
  { path: "/topology", View: Topology, name: "Topology" },
  { path: "/decoder", View: Decoder, name: "Decoder" },
  { path: "/activity", View: Activity, name: "Activity" },
  { path: "/job", View: JobPage, under: "/activity" },
  { path: "/approvals", View: Approvals },
  { path: "/approval", View: ApprovalPage, under: "/approvals" },
];

export function Shell(): ReactNode {
  const { path, params } = useRoute();
  const { name, role, grants, masked, approvals } = useSession();
  const hasRoleEverywhere = grants.some((grant) => grant.role === role && covers(grant, { vhost: null }));
  const leave = useMutation({ mutationFn: signOut });
  const { View = Missing, under = path } = PAGES.find((page) => page.path === path) ?? {};

  // A new page starts at its top, for the keyboard and a screen reader too.
  const main = useRef<HTMLElement>(null);
  const place = JSON.stringify([path, params.id]);
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [place]);

  useEffect(() => {
    addEventListener("keydown", moveInRows);
    return () => removeEventListener("keydown", moveInRows);
  }, []);

  return (
    <>
      <header className="top">
        <a className="brand" href={href("/")}>
          <img src={flag} alt="" width={18} height={18} />
          Lazaret
        </a>
        <nav aria-label="Pages">
          {PAGES.filter((page) => page.name).map((page) => (
            <a key={page.path} href={href(page.path)} aria-current={page.path === under ? "page" : undefined}>
              {page.name}
            </a>
          ))}
          {approvals && (
            <a href={href("/approvals")} aria-current={under === "/approvals" ? "page" : undefined}>
              Approvals
              <WaitingCount />
            </a>
          )}
        </nav>
        <div className="who">
          <span>
            <span className="wide-only">{name} · </span>
            {role}
            {!hasRoleEverywhere && " of some queues"}
            {masked && (role === "operator" ? ", others masked" : ", masked")}
          </span>
          <Theme />
          <button type="button" className="bare" onClick={() => leave.mutate()}>
            Sign out
          </button>
        </div>
      </header>
      <main ref={main} tabIndex={-1} className="stack">
        <Problem error={leave.error} />
        <Outages />
        <Boundary key={place}>
          <View />
        </Boundary>
      </main>
    </>
  );
}

function Missing(): ReactNode {
  return (
    <Page title="No such page">
      <Empty title="The link may have been cut short.">
        <a href={href("/")}>Go to the overview</a>
      </Empty>
    </Page>
  );
}
