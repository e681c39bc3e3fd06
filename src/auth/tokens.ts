import { createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { readTokenHash, replaceTokenHash } from "../archive/credentials.js";
import type { Archive } from "../archive/database.js";
import { pause } from "../waiting.js";
import type { Identity } from "./caller.js";

/** The names of the tokens that are not in the config. */
export const TOKEN_NAMES = { environment: "LAZARET_TOKEN", generated: "generated" } as const;

export interface TokenHash extends Identity {
  /** Of the token, in hex. */
  sha256: string;
}

/** A token of this length is taken to be beyond guessing, so other people's failures never lock it out. */
export const STRONG_LENGTH = 16;
const FOLLOW_EVERY_MS = 2000;

export function newSecret(): string {
  return randomBytes(32).toString("base64url");
}

export function sha256Of(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}

/** A value for one purpose, which only somebody with the secret can work out, and which does not reveal it. */
export function derive(secret: string, purpose: string): string {
  return createHmac("sha256", secret).update(purpose).digest("base64url");
}

/** The holder of a token. It compares with every key, in a time that does not depend on how much is right. */
export function holderOf(token: string, keys: readonly TokenHash[]): Identity | undefined {
  const digest = Buffer.from(sha256Of(token), "hex");
  const [key] = keys.filter(({ sha256 }) => timingSafeEqual(digest, Buffer.from(sha256, "hex")));
  return key && { name: key.name, role: key.role, grants: key.grants };
}

/**
 * The hash of the generated operator's token. Where there is none, or with `renew`, it makes one and also gives the
 * token, of which only the hash is stored. Of instances that start together, one makes it.
 */
export function generatedKey(archive: Archive, renew: boolean): Promise<{ key: TokenHash; token?: string }> {
  const name = TOKEN_NAMES.generated;
  return archive.write(async (trx) => {
    const stored = renew ? undefined : await readTokenHash(trx, name);
    if (stored) return { key: { name, role: "operator", sha256: stored } };
    const token = `lzt_${newSecret()}`;
    await replaceTokenHash(trx, name, sha256Of(token));
    return { token, key: { name, role: "operator", sha256: sha256Of(token) } };
  });
}

/** Changes `key` when another instance replaces the token, until `signal` aborts. It never fails. */
export async function followGeneratedKey(archive: Archive, key: TokenHash, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    // The monitor reports an archive that is down.
    key.sha256 = (await readTokenHash(archive.db, key.name).catch(() => undefined)) ?? key.sha256;
    await pause(FOLLOW_EVERY_MS, signal);
  }
}
