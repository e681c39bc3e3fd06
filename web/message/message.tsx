import { type ReactNode, useState } from "react";
import type { ApiMessage } from "../../src/server/schemas/messages";
import { send, useChange } from "../api/change";
import { LIVE_MS, useRead } from "../api/read";
import { apiUrl } from "../api/request";
import { useMayOperate } from "../api/session";
import { useApprovalNeeded } from "../approvals/needed";
import { Actions } from "../replay/actions";
import { ReplayDialog } from "../replay/replay-dialog";
import type { Target } from "../replay/target";
import { href, useRoute } from "../route";
import { headlineOf } from "../ui/failure-name";
import { Page, Panel } from "../ui/page";
import { Badge, Loaded, Notice, Problem, type Tone } from "../ui/states";
import { Account, Advice, Facts } from "./account";
import { Body } from "./body";
import { Diff, HeaderDiff } from "./diff";
import { EditDialog, isEditable } from "./edit-dialog";
import { Headers } from "./headers";
import { Journey } from "./journey";
import { Neighbours } from "./neighbours";

const STATES: Record<ApiMessage["state"], [Tone, string]> = {
  open: ["warn", "open"],
  queued: ["warn", "seen in the broker"],
  replaying: ["busy", "replaying"],
  replayed: ["good", "replayed"],
  discarded: ["plain", "discarded"],
};

export function MessagePage(): ReactNode {
  const { id = "" } = useRoute().params;
  const query = useRead<ApiMessage>(`messages/${encodeURIComponent(id)}`, {}, (message) =>
    message?.state === "replaying" || message?.retry?.status === "waiting" ? LIVE_MS : false,
  );
  if (query.data) return <Message message={query.data} />;
  return (
    <Page title="Message" trail={<a href={href("/failures")}>Failures</a>}>
      <Loaded query={query}>{() => null}</Loaded>
    </Page>
  );
}

function Message({ message }: { message: ApiMessage }): ReactNode {
  const { id, vhost, queue, state, group, messageId, failure, links, exchange, routingKey, properties } = message;
  const [dialog, setDialog] = useState<"edit" | { savedVersion: string }>();
  const close = (): void => setDialog(undefined);
  const isOperator = useMayOperate(message);
  const from = state === "queued" ? "queue" : "archive";
  const target: Target = {
    vhost,
    queue,
    from,
    selection: { ids: [id] },
    what: "this message",
    version: message.version,
  };
  const [tone, standing] = STATES[state];
  const place = { vhost, queue, from: from === "archive" ? from : undefined };
  // The list shows open messages unless it is told otherwise.
  const groupLink = href("/failures", {
    ...place,
    group,
    state: state === "open" || state === "queued" ? undefined : state,
  });

  const trail = (
    <>
      <a href={href("/failures", place)}>{queue}</a> / <a href={groupLink}>group {group}</a>
      <Neighbours id={id} />
    </>
  );
  const about = (
    <>
      <Badge tone={tone}>{standing}</Badge> {headlineOf({ ...failure, pattern: failure.errorMessage })}
      {failure.failedQueue && ` in ${failure.failedQueue}`}
    </>
  );
  const actions = (
    <>
      {from === "archive" && (
        <a className="button bare" href={apiUrl("export", { vhost, queue, state: "any", ids: id })} download>
          Export
        </a>
      )}
      {isOperator && isEditable(message) && (
        <button type="button" onClick={() => setDialog("edit")}>
          Edit
        </button>
      )}
      <Actions target={target} state={state === "queued" ? "open" : state} noun="" />
    </>
  );
  const envelope = Object.entries({ exchange: exchange || "(default)", routingKey, ...properties });

  return (
    <Page title={messageId || `Message ${id}`} trail={trail} about={about} actions={actions}>
      {links.earlier && (
        <Notice tone="warn" action={<a href={href("/message", { id: links.earlier })}>See its earlier life</a>}>
          This message was replayed, and died again.
        </Notice>
      )}
      {links.later.map((later) => (
        <Notice key={later} tone="warn" action={<a href={href("/message", { id: later })}>See how it died</a>}>
          Its replay died again.
        </Notice>
      ))}
      <div className="columns">
        <div className="stack">
          <Account account={message} />
          <Body body={message.body} />
          <Edited message={message} />
          <Headers headers={message.headers} />
        </div>
        <div className="stack">
          <Journey steps={message.journey} history={message.history} retry={message.retry} />
          {(state === "open" || state === "queued") && (
            // Its commands are for a queue in the broker, and this page has the buttons.
            <Advice account={{ ...message, advice: message.advice.filter(({ command }) => command === null) }}>
              <p>
                <a href={groupLink}>See all that failed in the same way</a>
              </p>
            </Advice>
          )}
          <Panel title="Properties">
            <Facts facts={envelope.map(([label, text]) => ({ label, text }))} />
          </Panel>
        </div>
      </div>
      {dialog === "edit" && (
        <EditDialog message={message} onSaved={({ version }) => setDialog({ savedVersion: version })} onClose={close} />
      )}
      {typeof dialog === "object" && (
        <ReplayDialog
          target={{ ...target, what: "the edited message", version: dialog.savedVersion }}
          onClose={close}
        />
      )}
    </Page>
  );
}

function Edited({ message }: { message: ApiMessage }): ReactNode {
  const { id, state, original, body, headers, version } = message;
  const revert = useChange(() => send<ApiMessage>(`messages/${id}/edit?version=${version}`, {}, "DELETE"));
  const [showsOriginal, setShowsOriginal] = useState(false);
  const canRevert = useMayOperate(message) && state === "open";
  const approval = useApprovalNeeded("edit", message, 1);
  if (!original) return null;
  const aside = (
    <>
      <button type="button" aria-expanded={showsOriginal} onClick={() => setShowsOriginal(!showsOriginal)}>
        {showsOriginal ? "Hide the original" : "Show the original"}
      </button>
      {canRevert && (
        <button type="button" disabled={revert.isPending} onClick={() => revert.mutate()}>
          {approval.isNeeded ? "Ask to go back to the original" : "Go back to the original"}
        </button>
      )}
    </>
  );
  return (
    <>
      <Panel title="Edited" aside={aside}>
        <Problem error={revert.error} />
        <Diff before={original.body.text} after={body.text} />
        <HeaderDiff before={original.headers} after={headers} />
      </Panel>
      {showsOriginal && <Body body={original.body} isOriginal />}
      {showsOriginal && <Headers headers={original.headers} title="Original headers" />}
    </>
  );
}
