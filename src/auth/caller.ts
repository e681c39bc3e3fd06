import type { Place, StoredLetter } from "../archive/letter.js";
import { LazaretError } from "../errors.js";
import { Examined } from "../message/examined.js";
import { type MessageFormats, NO_FORMATS } from "../message/formats.js";
import type { Group } from "../message/group.js";
import type { WireMessage } from "../message/message.js";
import type { MaskedMessage } from "./mask/mask.js";
import { ReasonRequired } from "./reason.js";
import { covers, type Scope, type Subject } from "./scope.js";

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
  /** Default: they see everything. For one queue, use `redactorOn`. */
  redactor?: Redactor;
  /** Takes the place of `redactor` on the queues where they are an operator. */
  operatorRedactor?: Redactor;
  /** Why they make a change. Give the caller to `recordAction` as `actor`, and it goes into the action log. */
  reason?: string;
  /** The queues that they may change only with a reason. See `authorizeChange`. */
  requireReason?: readonly Scope[];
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

export function grantsOf({ role, grants }: Identity): readonly Grant[] {
  return grants ?? [{ role }];
}

/** The caller's highest role on all of the subject, if they have one. */
export function roleOn(caller: Caller, subject: Subject): Role | undefined {
  if (subject.vhost !== null && caller.vhosts?.includes(subject.vhost) === false) return undefined;
  const roles = grantsOf(caller).flatMap((grant) => (covers(grant, subject) ? grant.role : []));
  return roles.includes("operator") ? "operator" : roles[0];
}

/**
 * Whether the caller may know of something that belongs to this subject. Without a queue, that takes a role on every
 * queue of the vhost, and without a vhost, a role on everything.
 */
export function maySee(caller: Caller, subject: Subject): boolean {
  return roleOn(caller, subject) !== undefined;
}

/** `maySee` as a filter, or `undefined` where the caller's grants leave nothing out. */
export function visibleTo(caller: Caller): ((subject: Subject) => boolean) | undefined {
  return maySee(caller, { vhost: null }) ? undefined : (subject) => maySee(caller, subject);
}

/** Whether the caller may know that the vhost exists, which a role on some of its queues allows. */
export function mayKnowVhost(caller: Caller, vhost: string): boolean {
  if (caller.vhosts?.includes(vhost) === false) return false;
  return grantsOf(caller).some(({ vhosts }) => covers({ vhosts }, { vhost }));
}

/**
 * Fails with NOT_FOUND for what the caller may not see, whether it exists or not, and with FORBIDDEN where their role is
 * too low. The error names the subject, so check what was found by its id with `maySee` first.
 */
export function authorize(caller: Caller, needed: Role, subject: Subject): void {
  const { vhost, queue } = subject;
  const role = roleOn(caller, subject);
  if (role === "operator" || role === needed) return;
  if (vhost !== null && !mayKnowVhost(caller, vhost)) {
    throw new LazaretError("NOT_FOUND", `There is no vhost "${vhost}" here.`);
  }
  const all = vhost === null ? "every vhost and queue" : `every queue of vhost "${vhost}"`;
  const what = typeof queue === "string" ? `"${queue}" in vhost "${vhost}"` : all;
  if (!role && typeof queue === "string") throw new LazaretError("NOT_FOUND", `You have no role on ${what}.`);
  requireRole(caller, needed);
  throw new LazaretError("FORBIDDEN", `This needs the role "${needed}" on ${what}.`);
}

/**
 * Call it before a change: it takes an operator, and a reason where the config wants one. What only stops something,
 * such as a pause, calls `authorize`, since nobody should have to explain before they can stop harm.
 */
export function authorizeChange(caller: Caller, subject: Subject): void {
  authorize(caller, "operator", subject);
  if (lacksReason(caller, subject)) throw new ReasonRequired(subject);
}

/** Whether the config wants a reason that the caller has not given. A change to a vhost can reach any queue of it. */
export function lacksReason({ reason, requireReason = [] }: Caller, subject: Subject): boolean {
  const isQueue = typeof subject.queue === "string";
  return (
    reason === undefined && requireReason.some((scope) => covers(isQueue ? scope : { vhosts: scope.vhosts }, subject))
  );
}

/** Fails with FORBIDDEN unless they have the role somewhere. It is no substitute for `authorize`. */
export function requireRole({ role }: Identity, needed: Role): void {
  if (needed === "operator" && role !== "operator") {
    throw new LazaretError("FORBIDDEN", 'This needs the role "operator", and yours is "viewer".');
  }
}

/** What hides masked values from the caller in this place, which depends on their role there. */
export function redactorOn<Who extends Caller>(caller: Who, subject: Subject): Who["redactor"] | Redactor {
  return (roleOn(caller, subject) === "operator" && caller.operatorRedactor) || caller.redactor;
}
