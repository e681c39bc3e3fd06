import { z } from "zod";
import { account } from "./failure.js";
import { count } from "./fields.js";
import { LIMITS } from "./limits.js";

export const paste = z.strictObject({
  text: z.string().max(LIMITS.pasteChars, 'It is over 128 KiB. Paste less, or use "lazaret decode", which takes 8 MiB'),
});

export const decoded = z.object({
  messages: z.array(account),
  found: count.describe(`Only the first ${LIMITS.pastedMessages} are explained`),
  warning: z.string().optional().describe("Given if the text also has marks of a failure that were not understood"),
});
export type ApiDecoded = z.infer<typeof decoded>;
