import { z } from "zod";

export const signInMethods = z.object({
  ssoHome: z.string().nullable().describe("The console's address at which single sign-on works, if it is configured"),
  hasTokens: z.boolean(),
});
export type ApiSignInMethods = z.infer<typeof signInMethods>;

export const ssoStart = z.object({ url: z.string().describe("The provider's page") });
export type ApiSsoStart = z.infer<typeof ssoStart>;

export const ssoFinish = z.strictObject({
  query: z.string().max(16_384).describe("What the provider added to the console's address"),
});
