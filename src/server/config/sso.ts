import { z } from "zod";
import { grantKeys } from "../../auth/scope-schema.js";
import { isSafeAddress } from "../../auth/sso/settings.js";
import { parseDuration } from "../../duration.js";
import { parsed } from "./values.js";

/** Claims that people fill in themselves. */
const FREE_TEXT = ["name", "nickname", "given_name", "middle_name", "family_name"];
const MAX_SESSION_MS = 30 * 86_400_000;

const issuer = z
  .string()
  .refine((text) => URL.canParse(text) && /^https?:\/\/[^@?#\s]+$/.test(text), {
    error: "It must be an https:// URL without a login, a query or a fragment.",
    abort: true,
  })
  .refine((text) => isSafeAddress(new URL(text)), "It must start with https://, unless the provider is on localhost.")
  .refine(
    (text) => !text.includes("/.well-known/"),
    'Give the issuer itself, without "/.well-known/" and what follows.',
  )
  .refine(
    (text) => !/^https:\/\/login\.microsoftonline\.com\/(common|organizations|consumers)(\/|$)/i.test(text),
    "It would let in the accounts of other organisations. Put your tenant's id in the path.",
  );

const claim = z
  .string()
  .min(1)
  .refine((name) => !FREE_TEXT.includes(name), "People can set that claim themselves. Choose one that they cannot.");

export const ssoSchema = z.strictObject({
  issuer: issuer.describe(
    "The provider's issuer URL, exactly as its discovery document gives it. Plain `http` is allowed only on loopback",
  ),
  clientId: z.string().min(1).describe("The id of the application that you registered at the provider"),
  clientSecret: z.string().min(1).optional().describe("That application's secret. Leave it out for a public client"),
  scopes: z
    .array(z.string().regex(/^[!#-[\]-~]+$/, "It must be one scope, without spaces."))
    .max(50)
    .default(["profile", "email"])
    .describe("The scopes to ask for besides `openid`"),
  groupsClaim: claim
    .default("groups")
    .describe(
      "The claim with a person's groups, as a list or as one text. It can be a path, such as `realm_access.roles`",
    ),
  nameClaim: claim.default("email").describe("The claim that names a person in the action log"),
  sessionLength: parsed((text) => parseDuration(text, "It"))
    .refine((ms) => ms >= 1000 && ms <= MAX_SESSION_MS, "It must be from 1s to 30d.")
    .prefault("8h")
    .describe("How long a sign-in lasts, from `1s` to `30d`"),
  groups: z
    .array(
      z.strictObject({
        group: z
          .string()
          .min(1)
          .describe("A group, exactly as the provider sends it. It is no pattern, and it can have several entries"),
        ...grantKeys,
      }),
    )
    .min(1, "It must give at least one group a role, or nobody could sign in.")
    .max(1000)
    .describe("The roles that the members of each group have"),
});
