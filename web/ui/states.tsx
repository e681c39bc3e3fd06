import type { ReactNode } from "react";
import type { Pages } from "../api/read";
import { isRefused } from "../api/request";
import { href } from "../route";
import { withControlNames } from "./control-names";

/** Red is a loss or a failure, amber waits for a person, green is well, and blue is under way. */
export type Tone = "bad" | "warn" | "good" | "busy" | "plain";

export function Badge({ tone = "plain", children }: { tone?: Tone; children: ReactNode }): ReactNode {
  return <span className={`badge ${tone}`}>{children}</span>;
}

interface NoticeProps {
  tone?: Tone;
  title?: ReactNode;
  action?: ReactNode;
  children?: ReactNode;
}

export function Notice({ tone = "plain", title, action, children }: NoticeProps): ReactNode {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <div>
        {title && <strong>{title} </strong>}
        {typeof children === "string" ? withControlNames(children) : children}
      </div>
      {action}
    </div>
  );
}

export function Warnings({ texts }: { texts: string[] }): ReactNode {
  return [...new Set(texts)].map((text) => (
    <Notice key={text} tone="warn">
      {text}
    </Notice>
  ));
}

export function Problem({ error, retry }: { error: Error | null; retry?: () => unknown }): ReactNode {
  if (!error) return null;
  const action =
    retry &&
    (isRefused(error, "NOT_FOUND") ? (
      <a href={href("/")}>Go to the overview</a>
    ) : (
      <button type="button" onClick={retry}>
        Try again
      </button>
    ));
  return (
    <Notice tone="bad" action={action}>
      {error.message}
    </Notice>
  );
}

export function Loading({ children = "Loading" }: { children?: ReactNode }): ReactNode {
  return (
    <p className="loading" role="status">
      {children}…
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <strong>{title}</strong>
      {children}
    </div>
  );
}

interface LoadedProps<Data> {
  query: { data: Data | undefined; error: Error | null; refetch(): unknown };
  children(data: Data): ReactNode;
}

/** What was read last stays on show beside an error. The shell says so when the whole service is away. */
export function Loaded<Data>({ query: { data, error, refetch }, children }: LoadedProps<Data>): ReactNode {
  const isToldAbove = data !== undefined && isRefused(error, "NO_ANSWER");
  return (
    <>
      {!isToldAbove && <Problem error={error} retry={() => refetch()} />}
      {data === undefined ? !error && <Loading /> : children(data)}
    </>
  );
}

export function More({ pages }: { pages: Pages<unknown> }): ReactNode {
  if (!pages.hasNextPage) return null;
  return (
    <div className="more">
      <button type="button" onClick={() => pages.fetchNextPage({ cancelRefetch: false })}>
        {pages.isFetchingNextPage ? "Loading…" : "Show more"}
      </button>
    </div>
  );
}
