import type { Grant } from "../caller.js";

/** The config's `sso` section. */
export interface SsoSettings {
  issuer: string;
  clientId: string;
  clientSecret?: string;
  scopes: readonly string[];
  groupsClaim: string;
  nameClaim: string;
  /** In milliseconds. */
  sessionLength: number;
  groups: readonly GroupGrant[];
}

/** The role that the members of one of the provider's groups have. */
export interface GroupGrant extends Grant {
  group: string;
}

/** The entries of the config that apply to a member of these groups. */
export function grantsOfGroups(settings: SsoSettings, groups: readonly string[]): GroupGrant[] {
  return settings.groups.filter(({ group }) => groups.includes(group));
}

/** Whether secrets may be sent to this address: over TLS, or without leaving the machine. */
export function isSafeAddress({ protocol, hostname }: URL): boolean {
  return protocol === "https:" || (protocol === "http:" && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname));
}
