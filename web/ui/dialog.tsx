import { type ReactNode, useId, useLayoutEffect, useRef, useState } from "react";
import { Notice } from "./states";

interface DialogProps {
  title: string;
  wide?: boolean;
  /** It holds typed text, so closing it asks first. */
  hasChanges?: boolean;
  /** The buttons beside Cancel. */
  actions: ReactNode;
  onSubmit(): void;
  onClose(): void;
  children: ReactNode;
}

/** Modal for as long as it is rendered. The browser holds the focus inside, and gives it back afterwards. */
export function Dialog({ title, wide, hasChanges, actions, onSubmit, onClose, children }: DialogProps): ReactNode {
  const ref = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const dialog = ref.current;
    dialog?.showModal();
    return () => dialog?.close();
  }, []);
  const [isAsking, setAsking] = useState(false);
  const close = (): void => {
    // A browser lets a page refuse only the first of two Escapes, so the dialog is opened again instead.
    if (hasChanges && !ref.current?.open) ref.current?.showModal();
    if (hasChanges) setAsking(true);
    else onClose();
  };
  // Escape fires "cancel" at once, and "close" only later. A key that opened the dialog again in between would be lost.
  const cancel = hasChanges ? undefined : onClose;
  return (
    <dialog ref={ref} className={wide ? "wide" : undefined} aria-labelledby={id} onCancel={cancel} onClose={close}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          onSubmit();
        }}
      >
        <h2 id={id}>{title}</h2>
        <div className="stack">
          {isAsking && hasChanges && <AskToDrop onKeep={() => setAsking(false)} onDrop={onClose} />}
          {children}
        </div>
        <div className="actions">
          <button type="button" onClick={close}>
            Cancel
          </button>
          {actions}
        </div>
      </form>
    </dialog>
  );
}

function AskToDrop({ onKeep, onDrop }: { onKeep(): void; onDrop(): void }): ReactNode {
  const keep = useRef<HTMLButtonElement>(null);
  useLayoutEffect(() => keep.current?.focus(), []);
  const choices = (
    <div className="actions">
      <button ref={keep} type="button" onClick={onKeep}>
        Keep editing
      </button>
      <button type="button" className="danger" onClick={onDrop}>
        Drop the changes
      </button>
    </div>
  );
  return (
    <Notice tone="warn" action={choices}>
      Your changes are not saved.
    </Notice>
  );
}
