import { type ReactNode, useDeferredValue, useState } from "react";
import type { ApiMessage } from "../../src/server/schemas/messages";
import { send, useChange } from "../api/change";
import { useApprovalNeeded } from "../approvals/needed";
import { Dialog } from "../ui/dialog";
import { OptionalReason } from "../ui/reason";
import { Notice, Problem } from "../ui/states";
import { Diff, HeaderDiff } from "./diff";
import { changedHeaders, type HeaderChange, HeaderFields } from "./header-fields";
import { faultIn, indented } from "./json";
import { asTyped, withLineEndings } from "./line-endings";

interface EditDialogProps {
  message: ApiMessage;
  onSaved(saved: ApiMessage): void;
  onClose(): void;
}

/** A body that is cut short or is no text would not survive a text box. */
export function isEditable({ state, body }: ApiMessage): boolean {
  return state === "open" && !body.cut && (body.kind === "json" || body.kind === "text");
}

export function EditDialog({ message, onSaved, onClose }: EditDialogProps): ReactNode {
  // The edit stays one of the version that was opened, whatever is read behind the dialog.
  const [{ id, body, headers, original, version }, setBase] = useState(message);
  const [text, setText] = useState(asTyped(body.text));
  const compared = useDeferredValue(text);
  const source = body.schema ?? body.charset;
  const fault = !source && (original?.body ?? body).kind === "json" ? faultIn(compared) : undefined;
  const [changes, setChanges] = useState<HeaderChange[]>([]);
  const [reason, setReason] = useState("");
  const named = changes.filter(([name]) => name !== "");
  const before = asTyped(body.text);
  const hasChanges = text !== before || named.length > 0;
  const approval = useApprovalNeeded("edit", message, 1);
  const save = useChange(
    () =>
      send<ApiMessage>(`messages/${id}/edit`, {
        version,
        reason,
        body: text === before ? undefined : { text: withLineEndings(text, body.text) },
        headers: named.length > 0 ? Object.fromEntries(named) : undefined,
      }),
    onSaved,
  );
  const compareWithLatest = (): void => {
    if (text === before) setText(asTyped(message.body.text));
    setBase(message);
    save.reset();
  };
  return (
    <Dialog
      wide
      hasChanges={hasChanges}
      title="Edit the message"
      onClose={onClose}
      onSubmit={() => save.mutate()}
      actions={
        <button type="submit" className="primary" disabled={!hasChanges || save.isPending}>
          {approval.isNeeded ? "Ask to save" : "Save and plan the replay"}
        </button>
      }
    >
      {approval.notice}
      {source ? (
        <p className="quiet">
          The body is shown decoded from {source}, so only headers can be edited. A replay sends the body's original
          bytes.
        </p>
      ) : (
        <>
          <p className="quiet">A replay sends exactly this text. The archive keeps the original.</p>
          <div className="pair editor">
            <label className="field">
              Body
              <textarea rows={12} spellCheck={false} value={text} onChange={(event) => setText(event.target.value)} />
            </label>
            <div className="field">
              Changes
              <Diff before={before} after={compared} />
            </div>
          </div>
        </>
      )}
      <HeaderFields headers={headers} changes={changes} onChange={setChanges} />
      <HeaderDiff before={headers} after={changedHeaders(headers, named)} />
      <div className="actions">
        {fault === null && (
          <button type="button" onClick={() => faultIn(text) ?? setText(indented(text))}>
            Indent the JSON
          </button>
        )}
        <button type="button" onClick={() => setChanges([...changes, ["", ""]])}>
          Change a header
        </button>
        {message.version !== version && (
          <button type="button" onClick={compareWithLatest}>
            Compare with the newer edit
          </button>
        )}
      </div>
      {fault && <Notice tone="warn">This is no longer valid JSON: see {fault}.</Notice>}
      <OptionalReason value={reason} onChange={setReason} />
      <Problem error={save.error} />
    </Dialog>
  );
}
