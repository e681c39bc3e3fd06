import { z } from "zod";
import type { CountPosition } from "../operations/count.js";
import { Refusal } from "./refusal.js";
import { id } from "./schemas/fields.js";

// The cursor carries a count's whole state, so the service keeps none, and any instance can take the next step.

const amount = z.number().int().min(0);
const position = z.object({
  after: id,
  tally: z.object({
    counts: z.record(z.enum(["seen", "inGroup", "timeless", "tested", "undecided", "selected"]), amount),
    whyUndecided: z.string(),
    unseen: z.array(amount),
  }),
});

export function cursorOf(next: CountPosition): string {
  return Buffer.from(JSON.stringify(next)).toString("base64url");
}

export function positionOf(cursor: string): CountPosition {
  try {
    return position.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new Refusal("INVALID_INPUT", "That cursor is not of a count. Start again without one.", "cursor");
  }
}
