import { type ReactNode, useEffect, useState } from "react";
import type { ApiFindPage } from "../../src/server/schemas/find";
import type { ApiMessageRow } from "../../src/server/schemas/messages";
import { usePages } from "../api/read";
import { useSession } from "../api/session";
import { go, href, useRoute } from "../route";
import { FailureName } from "../ui/failure-name";
import { counted, figure } from "../ui/figures";
import { MessageLink } from "../ui/message-link";
import { Page, Panel } from "../ui/page";
import { Badge, Loaded, Notice } from "../ui/states";
import { Ago } from "../ui/time";

const PAGE = 50;

export function Find(): ReactNode {
  const search = useRoute().params.search?.trim() ?? "";
  const [draft, setDraft] = useState(search);
  const [round, setRound] = useState(0);
  useEffect(() => setDraft(search), [search]);
  return (
    <Page title="Find" about="Looks through every queue of the archive, also at what was replayed or discarded.">
      <form
        className="pair"
        onSubmit={(event) => {
          event.preventDefault();
          if (draft.trim() === search) setRound(round + 1);
          else go("/find", { search: draft.trim() });
        }}
      >
        <label className="field">
          Text to find
          <input
            value={draft}
            placeholder="An order number, an id, part of an error"
            spellCheck={false}
            autoCapitalize="none"
            onChange={(event) => setDraft(event.target.value)}
          />
        </label>
        <div>
          <button type="submit" className="primary">
            Find
          </button>
        </div>
      </form>
      {search && <Results key={`${round} ${search}`} search={search} />}
    </Page>
  );
}

/** The service reads only so much for one request. The search goes on until it has a page, or is stopped. */
function Results({ search }: { search: string }): ReactNode {
  const { masked } = useSession();
  const pages = usePages<ApiFindPage>("find", { search, limit: PAGE }, () => false);
  const { data, hasNextPage, isFetching, isError, fetchNextPage } = pages;
  const [wanted, setWanted] = useState(PAGE);
  const rows = data?.pages.flatMap(({ messages }) => messages) ?? [];
  const scanned = data?.pages.reduce((sum, page) => sum + page.scanned, 0) ?? 0;
  const last = data?.pages.at(-1);
  const isSearching = hasNextPage && !isError && rows.length < wanted;
  useEffect(() => {
    if (last && isSearching && !isFetching) void fetchNextPage();
  }, [last, isSearching, isFetching, fetchNextPage]);

  return (
    <Loaded query={{ ...pages, data: last }}>
      {({ total, queues, notSearched }) => (
        <>
          <NotSearched queues={notSearched} search={search} />
          <Panel title={`${hasNextPage ? "At least " : ""}${counted(rows.length, "match", "matches")}`}>
            <p className="scope" role="status">
              Searched{" "}
              {hasNextPage ? `${figure(scanned)} of ${counted(total, "message")}` : counted(scanned, "message")} in{" "}
              {counted(queues, "archived queue")}. {masked && "Masked values are not searched. "}
              {hasNextPage && (
                <button type="button" className="bare" onClick={() => setWanted(isSearching ? 0 : rows.length + PAGE)}>
                  {isSearching ? "Stop" : "Search on"}
                </button>
              )}
            </p>
            {rows.length > 0 && <Matches rows={rows} search={search} />}
          </Panel>
        </>
      )}
    </Loaded>
  );
}

function NotSearched({ queues, search }: { queues: ApiFindPage["notSearched"]; search: string }): ReactNode {
  if (queues.length === 0) return null;
  return (
    <Notice tone="warn" title="Not searched, because their messages are in the broker:">
      {queues.map(({ vhost, queue, inBroker }, index) => (
        <span key={JSON.stringify([vhost, queue])}>
          {index > 0 && ", "}
          <a href={href("/failures", { vhost, queue, search })}>{queue}</a> (
          {inBroker === null ? "count unknown" : figure(inBroker)})
        </span>
      ))}
      . Open a watched queue and take a look to search it.
    </Notice>
  );
}

function Matches({ rows, search }: { rows: ApiMessageRow[]; search: string }): ReactNode {
  const { vhosts } = useSession();
  return (
    <table className="rows">
      <thead>
        <tr>
          <th>Message</th>
          <th>Error and body</th>
          <th>State</th>
          <th className="number">Failed</th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => {
          const { id, vhost, queue, state } = row;
          return (
            <tr key={id}>
              <td className="lead name">
                <MessageLink id={id} messageId={row.messageId} />
                <small>
                  in {vhosts.length > 1 && `${vhost} · `}
                  <a href={href("/failures", { vhost, queue, from: "archive", state, search })}>{queue}</a>
                </small>
              </td>
              <td className="fill">
                <FailureName of={{ ...row, pattern: row.errorMessage }} />
                <small className="mono">{row.preview ?? "(not text)"}</small>
              </td>
              <td>
                <Badge tone={state === "open" ? "warn" : "plain"}>{state}</Badge>
              </td>
              <td className="number">
                <Ago at={row.failedAt} />
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
