import { type ReactNode, useState } from "react";
import type { ApiNote } from "../../src/server/schemas/notes";
import { send, useChange } from "../api/change";
import { useMayOperate, useSession } from "../api/session";
import { Dialog } from "../ui/dialog";
import { Linked } from "../ui/linked";
import { OptionalReason } from "../ui/reason";
import { Problem } from "../ui/states";
import { Ago } from "../ui/time";
import type { View } from "./view";

interface NoteProps {
  view: View;
  group: string;
  note: ApiNote | null;
}

/** A group's note. An operator can change that of the chosen group, and add one once the service is set up for teams. */
export function GroupNote({ view, group, note }: NoteProps): ReactNode {
  const [isEditing, setEditing] = useState(false);
  const canEdit = useMayOperate(view.shelf) && view.filter.group === group;
  const { teams } = useSession();
  if (!note && !(canEdit && teams)) return null;
  return (
    <div className="group-note">
      {note && (
        <span>
          <Linked text={note.text} />{" "}
          <span className="quiet">
            ({note.actor}, <Ago at={note.at} />)
          </span>
        </span>
      )}
      {canEdit && (
        <button type="button" onClick={() => setEditing(true)}>
          {note ? "Change the note" : "Add a note"}
        </button>
      )}
      {isEditing && <NoteDialog view={view} group={group} note={note} onClose={() => setEditing(false)} />}
    </div>
  );
}

function NoteDialog({ view, group, note, onClose }: NoteProps & { onClose(): void }): ReactNode {
  const { vhost, queue, look } = view.shelf;
  const [text, setText] = useState(note?.text ?? "");
  const [reason, setReason] = useState("");
  const save = useChange(() => send("notes", { vhost, queue, look, group, text, reason }), onClose);
  return (
    <Dialog
      title={`Note on group ${group}`}
      onClose={onClose}
      onSubmit={() => save.mutate()}
      actions={
        <button type="submit" className="primary" disabled={save.isPending}>
          {note && text.trim() === "" ? "Remove the note" : "Save"}
        </button>
      }
    >
      <label className="field">
        Note
        <input
          value={text}
          placeholder="A ticket's link, or who is on it"
          onChange={(event) => setText(event.target.value)}
        />
        <small>Everybody who can see this queue can read it, so quote no private data. An empty note is removed.</small>
      </label>
      <OptionalReason value={reason} onChange={setReason} />
      <Problem error={save.error} />
    </Dialog>
  );
}
