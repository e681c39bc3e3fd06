import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { Role } from "../server/schemas/session.js";

/** Who is asking. The name goes into the action log. */
export interface Identity {
  name: string;
  role: Role;
}

export interface TokenHash extends Identity {
  /** Of the token, in hex. */
  sha256: string;
}

/** A token of this length is taken to be beyond guessing, so other people's failures never lock it out. */
export const STRONG_LENGTH = 16;

export function newSecret(): string {
  return randomBytes(32).toString("base64url");
}

export function sha256Of(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}

/** The holder of a token. It compares with every key, in a time that does not depend on how much is right. */
export function holderOf(token: string, keys: readonly TokenHash[]): Identity | undefined {
  const digest = Buffer.from(sha256Of(token), "hex");
  const [key] = keys.filter(({ sha256 }) => timingSafeEqual(digest, Buffer.from(sha256, "hex")));
  return key && { name: key.name, role: key.role };
}
