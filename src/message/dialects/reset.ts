import { type MessageView, viewOfWire } from "../decoded.js";
import { type MessageFormats, NO_FORMATS } from "../formats.js";
import type { WireMessage } from "../message.js";
import { attempt, Unreadable } from "./formats/unreadable.js";
import { DIALECTS } from "./list.js";

/** One thing that a replay does to a framework's message, or leaves undone. */
export interface Reset {
  dialect: string;
  /** Completes the sentence "The replay will …". */
  action: string;
  editsBody: boolean;
  /** Why it is left undone and what follows from that, or `null` if it is done. */
  omitted: string | null;
}

/** A message that its framework will treat as new, or why it must stay as it is. */
export type ResetResult = { message: WireMessage; resets: Reset[] } | { obstacle: string };

/**
 * Unwraps `original` and resets the counters of every framework that has marked it, stale or not: any of them may
 * read it next. The body changes only with `editBody`. `originalView` is the view of `original`.
 */
export function resetMessage(
  original: WireMessage,
  originalView: MessageView,
  editBody: boolean,
  formats: MessageFormats = NO_FORMATS,
): ResetResult {
  const resets: Reset[] = [];
  let message = original;
  let view = originalView;
  for (const dialect of [...DIALECTS, ...formats.dialects]) {
    if (!dialect.recognises(view)) continue;
    const { name, envelope, headers, body } = dialect;
    const record = (action: string, editsBody: boolean, omitted: string | null = null): void => {
      resets.push({ dialect: name, action, editsBody, omitted });
    };

    if (envelope) {
      const wrapped = `It is wrapped in ${name}'s error envelope, which its consumer cannot read`;
      const inner = attempt(() => envelope.open(message));
      if (inner instanceof Unreadable) return { obstacle: `${wrapped}, and cannot be unwrapped: ${inner.message}.` };
      if (envelope.inBody && !editBody) return { obstacle: `${wrapped}. Add the option "editBody" to unwrap it.` };
      message = inner;
      view = viewOfWire(inner, view.queue);
      record(envelope.what, envelope.inBody);
    }
    if (headers) {
      const { exchange, routingKey, properties } = message;
      const reset = headers.reset(properties.headers);
      if (!reset.toBytes().equals(properties.headers.toBytes())) {
        message = { exchange, routingKey, properties: properties.with({ headers: reset }), body: message.body };
        record(headers.what, false);
      }
    }
    if (body) {
      const { exchange, routingKey, properties } = message;
      const edited = attempt(() => body.edit(message.body));
      if (edited instanceof Unreadable) {
        record(body.what, true, `The body cannot be edited: ${edited.message}. ${body.otherwise}`);
      } else if (edited) {
        if (editBody) message = { exchange, routingKey, properties, body: edited };
        record(body.what, true, editBody ? null : `That needs the option "editBody". ${body.otherwise}`);
      }
    }
  }
  return { message, resets };
}
