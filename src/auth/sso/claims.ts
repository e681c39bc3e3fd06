import { isRecord } from "../../topology/validation.js";
import { grantsOfGroups, type SsoSettings } from "./settings.js";

/** An ID token's payload, or the answer of the userinfo endpoint. */
export type Claims = Readonly<Record<string, unknown>>;

/** What the provider says of somebody who has signed in there. */
export interface Account {
  /** The provider's own id for them, which never changes. */
  subject: string;
  /** The value of `nameClaim`. */
  label: string | undefined;
  /** Undefined where the provider did not list them, which is not the same as none. */
  groups: string[] | undefined;
  /** The provider has left the groups out and points elsewhere, as Entra ID does past 200 groups. */
  hasTooManyGroups: boolean;
}

const MAX_LABEL = 128;

/** Reads each claim from the first source that has it. */
export function accountOf(settings: SsoSettings, subject: string, sources: readonly Claims[]): Account {
  const { nameClaim, groupsClaim } = settings;
  const groups = sources.map((claims) => claimOf(claims, groupsClaim)).find((v) => Array.isArray(v) || isText(v));
  const pointsElsewhere = ({ _claim_names: names, hasgroups }: Claims): boolean =>
    (isRecord(names) && Object.hasOwn(names, groupsClaim)) || (groupsClaim === "groups" && Boolean(hasgroups));
  return {
    subject,
    label: sources.map((claims) => claimOf(claims, nameClaim)).find(isText),
    groups: groups === undefined ? undefined : [groups].flat().filter(isText),
    hasTooManyGroups: groups === undefined && sources.some(pointsElsewhere),
  };
}

/** Why this account may not sign in, in words for the person and for whoever they then ask. */
export function refusalOf(settings: SsoSettings, { label, groups, hasTooManyGroups }: Account): string | undefined {
  const ask = "Ask whoever runs this service to";
  const missing = (claim: string): string => (claim === "email" ? 'verified "email" claim' : `"${claim}" claim`);
  if (hasTooManyGroups) {
    return `You are in too many groups for the identity provider to list them. ${ask} have it send only the groups that are assigned to this application.`;
  }
  if (groups === undefined) {
    return `The identity provider sent no ${missing(settings.groupsClaim)}, so your groups are not known. ${ask} add you to a group, or to check "sso.groupsClaim" and "sso.scopes".`;
  }
  if (grantsOfGroups(settings, groups).length === 0) {
    return `None of your groups has a role in Lazaret. ${ask} add one of them to "sso.groups", or you to a group that is there.`;
  }
  if (label === undefined) {
    return `The identity provider sent no ${missing(settings.nameClaim)}, so the action log would have no name for you. ${ask} check "sso.nameClaim" and "sso.scopes".`;
  }
  return undefined;
}

/**
 * The name for the action log, unless somebody else has it. No token's name has a colon. Spaces, "#" and letters outside
 * ASCII are percent-encoded, so that a name can neither look like another nor imitate the "#" that tells two apart.
 */
export function preferredName({ label, subject }: Account): string {
  const text = (label?.trim().toLowerCase() ?? subject).slice(0, MAX_LABEL).toWellFormed();
  return `sso:${text.replace(/[^\w.@+'|-]/gu, (character) => Buffer.from(character).toString("hex").replace(/../g, "%$&"))}`;
}

/** A claim by its name, or else by a path such as "realm_access.roles". Anybody can type in an unverified address. */
function claimOf(claims: Claims, name: string): unknown {
  if (name === "email" && String(claims.email_verified) !== "true") return undefined;
  const path = Object.hasOwn(claims, name) ? [name] : name.split(".");
  return path.reduce((value: unknown, key) => (isRecord(value) ? value[key] : undefined), claims);
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value.trim() !== "";
}
