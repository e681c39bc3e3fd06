import { type ReactNode, useEffect } from "react";
import type { ApiQueue, ApiQueueList } from "../../src/server/schemas/queues";
import { useQueues } from "../api/read";
import { useSession } from "../api/session";
import { go, href, redirect, useRoute } from "../route";
import { figure } from "../ui/figures";
import { Page } from "../ui/page";
import { Empty, Loaded, Notice } from "../ui/states";
import { Factors } from "./factors";
import { Groups } from "./groups";
import { Look, useCurrentLook } from "./look";
import { Messages } from "./messages";
import { Values } from "./values";
import { viewOf } from "./view";

export function Failures(): ReactNode {
  const { params } = useRoute();
  const query = useQueues();
  const { vhosts } = useSession();
  const queues = query.data?.queues ?? [];
  const queue = queues.find(({ vhost, name }) => name === params.queue && vhost === (params.vhost ?? vhost));

  // The address names the queue, or the page would jump to another when that became the fullest.
  const fullest = params.queue === undefined ? queues[0] : undefined;
  useEffect(() => {
    if (fullest) redirect("/failures", { vhost: fullest.vhost, queue: fullest.name });
  }, [fullest]);

  const keyOf = ({ vhost, name }: ApiQueue): string => JSON.stringify({ vhost, queue: name });
  const picker = queues.length > 0 && (
    <select
      aria-label="Queue"
      value={queue ? keyOf(queue) : ""}
      onChange={(event) => go("/failures", JSON.parse(event.target.value))}
    >
      {!queue && <option value="">Choose a queue</option>}
      {queues
        .toSorted((a, b) => a.name.localeCompare(b.name))
        .map((each) => (
          <option key={keyOf(each)} value={keyOf(each)}>
            {vhosts.length > 1 && `${each.vhost} · `}
            {each.name} ({figure(each.open)})
          </option>
        ))}
    </select>
  );

  return (
    <Page title={params.queue ?? "Failures"} about={queue && aboutOf(queue)} actions={picker}>
      <Loaded query={query}>
        {(list) => (queue ? <DeadLetters key={keyOf(queue)} queue={queue} /> : <NoQueue list={list} />)}
      </Loaded>
    </Page>
  );
}

function NoQueue({ list }: { list: ApiQueueList }): ReactNode {
  const { vhost, queue } = useRoute().params;
  const vhosts = list.vhosts.filter(({ name }) => name === (vhost ?? name));
  const silent = vhosts.some(({ broker }) => !broker?.ok)
    ? "the broker"
    : vhosts.some(({ management }) => management?.ok === false)
      ? "the management API"
      : !list.archive.ok && "the archive";
  if (silent) {
    return (
      <Empty title={`${queue ? "This queue cannot" : "No queue can"} be seen until ${silent} answers.`}>
        <p>Lazaret keeps asking, and this page follows by itself.</p>
      </Empty>
    );
  }
  return (
    <Empty title={queue ? "This is not a dead-letter queue that Lazaret follows." : "No queue to show."}>
      <p>
        The <a href={href("/")}>overview</a> lists those that it does. To add one, name it under <code>watch</code> or{" "}
        <code>archive</code> in the config.
      </p>
    </Empty>
  );
}

function aboutOf({ open, sources, archived, vhost, inBroker }: ApiQueue): string {
  const more = sources.length > 3 ? ` and ${sources.length - 3} more` : "";
  return [
    `${figure(open)} open`,
    sources.length > 0 && `from ${sources.slice(0, 3).join(", ")}${more}`,
    `vhost ${vhost}`,
    archived ? `archived${inBroker ? `, with ${figure(inBroker)} still in the broker` : ""}` : "watched",
  ]
    .filter(Boolean)
    .join(" · ");
}

function DeadLetters({ queue }: { queue: ApiQueue }): ReactNode {
  const view = viewOf(queue, useRoute().params);
  const { vhost, name, inArchive, archiver } = queue;
  const { look, replay } = useCurrentLook(queue);
  const switchTo = (from: string | undefined, text: string): ReactNode => (
    <a href={href("/failures", { vhost, queue: name, from })}>{text}</a>
  );
  return (
    <>
      {archiver?.state === "waiting" && (
        <Notice tone="warn" title="New dead letters stay in the broker for now.">
          {archiver.problem}
        </Notice>
      )}
      {view.from === "queue" && <Look queue={queue} look={look} replay={replay} />}
      {view.from === "queue" && Boolean(inArchive) && (
        <Notice action={switchTo("archive", "Show the archive")}>
          The archive also holds {figure(inArchive)} open from this queue.
        </Notice>
      )}
      {view.from === "archive" && !queue.archived && (
        <Notice action={switchTo(undefined, "Show the broker")}>These were archived from this queue earlier.</Notice>
      )}
      {(view.from === "archive" || look) && (
        <>
          <Groups view={view} />
          <Values view={view} />
          {view.filter.group && <Factors view={view} group={view.filter.group} />}
          <Messages view={view} queue={queue} />
        </>
      )}
    </>
  );
}
