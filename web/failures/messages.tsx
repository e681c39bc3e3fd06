import { type ReactNode, useEffect, useState } from "react";
import type { ApiGroupList, ApiMessagePage } from "../../src/server/schemas/messages";
import type { ApiQueue } from "../../src/server/schemas/queues";
import { refresh } from "../api/cache";
import { type Pages, usePages, useRead } from "../api/read";
import { apiUrl, isRefused } from "../api/request";
import { useMayOperate } from "../api/session";
import { Actions } from "../replay/actions";
import { href } from "../route";
import { counted, figure } from "../ui/figures";
import { Panel } from "../ui/page";
import { Empty, Loaded, Loading, Notice, Warnings } from "../ui/states";
import { hasConditions } from "./count";
import { FilterForm, RouteHint } from "./filter-form";
import { listing, returnedFrom } from "./listing";
import { Matches } from "./matches";
import { MessageTable } from "./message-table";
import { NoMatch } from "./no-match";
import { useTicks } from "./ticks";
import { targetOf, type View } from "./view";

const PAGE = 50;
/** The most that an export takes by id. */
const EXPORTED_IDS = 200;

export function Messages({ view, queue }: { view: View; queue: ApiQueue }): ReactNode {
  const { shelf, filter, order } = view;
  const { group } = filter;
  const isFiltered = hasConditions(filter);
  const scope = JSON.stringify([shelf, filter]);
  // Rows do not move under the pointer: only an empty list is read again by itself.
  const pages = usePages<ApiMessagePage>(
    "messages",
    { ...shelf, ...filter, order, limit: PAGE },
    ({ messages }) => !isFiltered && messages.length === 0,
  );
  const rows = pages.data?.pages.flatMap(({ messages }) => messages) ?? [];
  const complaint = isRefused(pages.error, "INVALID_INPUT") ? pages.error : null;

  const [ticked, tick] = useTicks(view);
  const ids = rows.map(({ id }) => id).filter((id) => ticked.has(id));
  const unlisted = ticked.size - ids.length;
  const canAct = useMayOperate(shelf) && (shelf.state === "open" || shelf.state === "discarded");

  const { data } = useRead<ApiGroupList>("groups", shelf);
  const groups = data?.groups.filter(({ id }) => id === (group ?? id));
  const isCounted = groups && !isFiltered && (group ? groups.length > 0 : !data?.more);
  const total = isCounted ? groups.reduce((sum, { count }) => sum + count, 0) : undefined;

  const noun =
    ids.length > 0 ? `${figure(ids.length)} selected` : isFiltered ? "all that match" : group ? "group" : "all";
  const whole = `${total === undefined || view.from === "queue" ? "every message" : counted(total, "message")}`;
  const target =
    ids.length > 0
      ? targetOf(view, { ids }, counted(ids.length, "selected message"))
      : targetOf(view, filter, `${whole}${group ? ` of group ${group}` : ""}${isFiltered ? " that matches" : ""}`);

  const aside = (
    <>
      <button type="button" className="bare" onClick={refresh}>
        Refresh
      </button>
      {rows.length > 0 && !complaint && (ids.length > 0 || unlisted === 0) && (
        <>
          {ids.length <= EXPORTED_IDS && (
            <a className="button bare" href={apiUrl("export", { ...shelf, ...filter, ids: ids.join(",") })} download>
              Export {noun}
            </a>
          )}
          <Actions target={target} state={shelf.state} noun={noun} onDone={() => tick()} />
        </>
      )}
    </>
  );

  return (
    <Panel sticky title={total ? counted(total, "message") : "Messages"} aside={aside}>
      <FilterForm view={view} error={complaint} />
      {(group || isFiltered) && (
        <p className="scope">
          Only {group && `group ${group}`}
          {group && isFiltered && ", and only "}
          {isFiltered && "what matches"}.{" "}
          <a href={view.link({ group: null, search: null, where: null, since: null })}>Show everything</a>
        </p>
      )}
      <RouteHint view={view} />
      {isFiltered && pages.data && !complaint && <Matches key={scope} view={view} />}
      {unlisted > 0 && pages.data && !pages.isFetching && (
        <Notice
          tone="warn"
          action={
            <button type="button" onClick={() => tick()}>
              Clear the selection
            </button>
          }
        >
          This list no longer shows {counted(unlisted, "message")} that you ticked
          {view.from === "queue" && ", as when a newer look has replaced yours"}. No button acts on{" "}
          {unlisted === 1 ? "it" : "them"}.
        </Notice>
      )}
      {!complaint && (
        <Loaded query={pages}>
          {({ pages: read }) => (
            <>
              {!isFiltered && <Warnings texts={read.flatMap(({ warnings }) => warnings)} />}
              {rows.length > 0 && <MessageTable rows={rows} ticked={new Set(ids)} onTick={canAct ? tick : undefined} />}
              {rows.length === 0 &&
                !pages.hasNextPage &&
                (isFiltered ? <NoMatch view={view} queue={queue} /> : <Nothing view={view} />)}
              <Onward key={scope + order} pages={pages} found={rows.length} ticked={ticked} />
            </>
          )}
        </Loaded>
      )}
    </Panel>
  );
}

function Nothing({ view }: { view: View }): ReactNode {
  return (
    <Empty title={view.filter.group ? `No ${view.shelf.state} messages in this group.` : "Nothing here."}>
      <a href={href("/")}>Back to the overview</a>
    </Empty>
  );
}

/** The service reads only so much for one request. A search goes on from there until it has a page, or is stopped. */
function Onward({
  pages,
  found,
  ticked,
}: {
  pages: Pages<ApiMessagePage>;
  found: number;
  ticked: ReadonlySet<string>;
}): ReactNode {
  const isNeeded = (id: string): boolean => id === returnedFrom() || ticked.has(id);
  const [wanted, setWanted] = useState(() => Math.max(PAGE, listing.ids.findLastIndex(isNeeded) + 1));
  const { hasNextPage, isFetching, isError, fetchNextPage, data } = pages;
  const isSearching = hasNextPage && !isError && found < wanted;
  const scanned = data?.pages.reduce((sum, page) => sum + page.scanned, 0) ?? 0;
  const read = data?.pages.length;
  useEffect(() => {
    if (read && isSearching && !isFetching) void fetchNextPage();
  }, [read, isSearching, isFetching, fetchNextPage]);

  if (!hasNextPage) return null;
  return (
    <div className="more">
      {isSearching && <Loading>Read {figure(scanned)} so far</Loading>}
      <button type="button" onClick={() => setWanted(isSearching ? 0 : found + PAGE)}>
        {isSearching ? "Stop" : "Show more"}
      </button>
    </div>
  );
}
