import type { Place, StoredLetter } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { Examined } from "../message/examined.js";
import { type MessageFormats, NO_FORMATS } from "../message/formats.js";
import type { Group } from "../message/group.js";
import type { WireMessage } from "../message/message.js";
import type { MaskedMessage } from "./mask/mask.js";
import type { Scope } from "./scope.js";

/** A viewer may read. An operator may also replay, edit and discard. */
export type Role = "viewer" | "operator";

/** A role on some queues. */
export interface Grant extends Scope {
  role: Role;
}

/** Who is asking. The name goes into the action log. */
export interface Identity {
  name: string;
  /** The highest role that they have anywhere. */
  role: Role;
  /** Where they have which role. Default: `role` on every queue. */
  grants?: readonly Grant[];
}

/** Somebody with these grants, of which there must be one at least. */
export function identityOf(name: string, grants: readonly Grant[]): Identity {
  return { name, role: grants.some(({ role }) => role === "operator") ? "operator" : "viewer", grants };
}

/** Somebody who asks for an operation, and what they may see. */
export interface Caller extends Identity {
  /** The vhosts that exist for them. A shared archive can hold others. Default: all. */
  vhosts?: readonly string[];
  /** Default: they see everything. */
  redactor?: Redactor;
}

/** A message, and the archived letter that it is a version of, if any. The values of every version are masked. */
export interface MessageVersion extends WireMessage {
  readonly stored?: Pick<StoredLetter, "message" | "original">;
}

/** A letter as it was archived, before any edit. */
export function asArchived(stored: Pick<StoredLetter, "message" | "original">): MessageVersion {
  return { ...(stored.original ?? stored.message), stored };
}

/** Hides masked values from a caller. All messages, and all text that came from them, pass through it. */
export interface Redactor {
  readonly masks: boolean;
  examine(message: MessageVersion, queue: string | null): Examined & { message: MaskedMessage };
  /** For a group that was worked out from unmasked messages. */
  group(group: Group, place: Place): Promise<Group>;
  /** For stored text that may quote a message which is no longer at hand, such as an operator's filter. */
  quote<Text extends string | null>(text: Text): Text | string;
}

/** For a caller who sees everything. */
export function unmasked(formats: MessageFormats): Redactor {
  return {
    masks: false,
    examine: (message, queue) => new Examined(message, queue, formats),
    group: async (group) => group,
    quote: (text) => text,
  };
}

/** The same where there is no config. */
export const UNMASKED: Redactor = unmasked(NO_FORMATS);

/** The caller of what nobody asked for, such as a look for an alert or the next step of a job. */
export const LAZARET: Caller = { name: "lazaret", role: "operator" };

/** Whether the caller may know of something that belongs to this vhost, or to none. */
export function maySee({ vhosts }: Caller, { vhost }: { vhost: string | null }): boolean {
  return vhost === null || (vhosts?.includes(vhost) ?? true);
}

/** Fails with NOT_FOUND for a vhost that the caller may not see, and with FORBIDDEN where their role is too low. */
export function authorize(caller: Caller, needed: Role, place: { vhost: string | null }): void {
  if (!maySee(caller, place)) throw new LazaretError("NOT_FOUND", `There is no vhost "${place.vhost}" here.`);
  if (needed === "operator" && caller.role !== "operator") {
    throw new LazaretError("FORBIDDEN", "This needs an operator's token, and yours is a viewer's.");
  }
}
