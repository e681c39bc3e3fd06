import { type ReactNode, useState } from "react";
import type { ApiActionMessagePage, ApiActionPage } from "../../src/server/schemas/actions";
import { usePages } from "../api/read";
import { useMayOperate, useSession } from "../api/session";
import { Undo } from "../replay/discard";
import { href, useRoute } from "../route";
import { counted, figure } from "../ui/figures";
import { Linked } from "../ui/linked";
import { MessageLink } from "../ui/message-link";
import { Badge, Empty, Loaded, More } from "../ui/states";
import { Ago } from "../ui/time";
import { type LogFilter, LogFilters, logFilterOf } from "./log-filters";

type Action = ApiActionPage["actions"][number];

export function ActionLog(): ReactNode {
  const filter = logFilterOf(useRoute().params);
  // A link can carry a filter, and a filtered log must not look like the whole.
  const showsFilters = useSession().teams || Object.keys(filter).length > 0;
  return (
    <>
      {showsFilters && <LogFilters filter={filter} />}
      <Entries filter={filter} />
    </>
  );
}

function Entries({ filter }: { filter: LogFilter }): ReactNode {
  const pages = usePages<ApiActionPage>("actions", filter);
  const empty =
    Object.keys(filter).length > 0 ? (
      <Empty title="No entry matches.">A person, a queue and a kind must be given whole.</Empty>
    ) : (
      <Empty title="Nobody has changed anything yet.">Every replay, discard and edit is recorded here.</Empty>
    );
  const actions = pages.data?.pages.flatMap((page) => page.actions) ?? [];
  return (
    <Loaded query={pages}>
      {() =>
        actions.length === 0 && !pages.hasNextPage ? (
          empty
        ) : (
          <>
            <ul className="entries log">
              {actions.map((action) => (
                <Entry key={action.id} action={action} />
              ))}
            </ul>
            <More pages={pages} />
          </>
        )
      }
    </Loaded>
  );
}

function Entry({ action }: { action: Action }): ReactNode {
  const { id, at, actor, kind, queue, count, reason, restored = 0 } = action;
  const isUndone = restored > 0 && restored === count;
  const { job, unfinished, ...detail } = action.detail;
  const [isOpen, setOpen] = useState(false);
  const canUndo = useMayOperate(action) && kind === "discard" && !isUndone;
  const listsMessages = !["export", "import", "archive"].includes(kind) && detail.from !== "queue";
  const details = Object.entries(detail).filter(([, value]) => value !== null);
  return (
    <li>
      <div className="mark">
        <Badge>{kind.replaceAll("-", " ")}</Badge>
      </div>
      <div>
        <b>{actor}</b>
        {queue && ` in ${queue}`} {typeof job === "string" && <a href={href("/job", { id: job })}>Replay {job}</a>}
        {reason && (
          <p className="reason">
            Reason: <Linked text={reason} />
          </p>
        )}
        {unfinished === true && (
          <small>It is still running, or it ended early. It may have touched more messages.</small>
        )}
        <small>
          {details
            .map(([name, value]) => `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`)
            .join(" · ")}
        </small>
        {count > 0 && !listsMessages && <small>{counted(count, "message")}</small>}
        {count > 0 && listsMessages && (
          <details onToggle={(event) => setOpen(event.currentTarget.open)}>
            <summary>{counted(count, "message")}</summary>
            {isOpen && <Changed actionId={id} />}
          </details>
        )}
      </div>
      {restored > 0 && !isUndone && <Badge>{figure(restored)} restored</Badge>}
      {canUndo && <Undo actionId={id} />}
      {isUndone && <Badge>undone</Badge>}
      <Ago at={at} />
    </li>
  );
}

function Changed({ actionId }: { actionId: string }): ReactNode {
  const pages = usePages<ApiActionMessagePage>(`actions/${actionId}/messages`, {}, () => false);
  return (
    <Loaded query={pages}>
      {(read) => (
        <>
          <div className="actions">
            {read.pages
              .flatMap((page) => page.messages)
              .map(({ id, messageId, kind }) => (
                <MessageLink key={id + kind} id={id} messageId={messageId} />
              ))}
          </div>
          <More pages={pages} />
        </>
      )}
    </Loaded>
  );
}
