import { z } from "zod";
import { count, text } from "./fields.js";

// The times here come from messages, so they can be far outside the years that a date-time format allows.

export const failure = z
  .object({
    errorType: text,
    errorMessage: text,
    errorStack: text,
    failedQueue: text,
    originalExchange: text,
    originalRoutingKey: text,
    reason: text,
    attempts: z.number().nullable(),
    failedAt: text,
    host: text,
  })
  .meta({ id: "Failure" });

const death = z.object({
  queue: text,
  reason: text,
  count: z.number().nullable(),
  exchange: text,
  routingKeys: z.array(z.string()).nullable(),
  time: text,
  originalExpiration: text,
});

const step = z
  .object({
    kind: z.enum(["published", "replayed", "attempted", "waited", "died", "failed", "parked"]),
    at: text,
    queue: text,
    count: z.number().nullable().describe("How often this step happened"),
    text: z.string(),
  })
  .meta({ id: "JourneyStep" });
export type ApiStep = z.infer<typeof step>;

/** What a message says about its own failure, the same for a stored message and a pasted one. */
export const account = z.object({
  failure,
  deaths: z.array(death),
  dialect: text,
  replayCount: count,
  summary: z.string(),
  journey: z.array(step),
  facts: z.array(z.object({ label: z.string(), text: z.string() })),
  notes: z.array(z.string()),
  advice: z.array(z.object({ text: z.string(), command: text })),
});
export type ApiAccount = z.infer<typeof account>;
