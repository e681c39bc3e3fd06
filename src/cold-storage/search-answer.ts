import { z } from "zod";
import type { ShippingOutcome } from "./store.js";

// An error's `reason` can quote a document or name a user, so only its `type` is ever read.

const errorType = z.string().regex(/^[a-z_]{1,80}$/);
const fault = z.object({ type: errorType, caused_by: z.object({ type: errorType }).optional().catch(undefined) });
const failure = z.object({ error: fault });
const item = z.object({ _id: z.string(), status: z.number(), error: fault.optional().catch(undefined) });
const bulk = z.object({ items: z.array(z.object({ index: item })) });

/** Status 400 that is about the index, and so passes. */
const PASSING: ReadonlySet<string> = new Set(["index_closed_exception"]);

/** The type of the error with which a whole request failed. */
export function errorTypeIn(text: string): string | undefined {
  return failure.safeParse(jsonIn(text)).data?.error.type;
}

/** What a bulk answer says of each document. `undefined` unless it answers for just these, in their order. */
export function outcomesIn(
  text: string,
  sent: readonly { id: string; documentId: string }[],
): ShippingOutcome[] | undefined {
  const items = bulk.safeParse(jsonIn(text)).data?.items;
  if (items?.length !== sent.length) return undefined;
  const outcomes: ShippingOutcome[] = [];
  for (const [index, { id, documentId }] of sent.entries()) {
    const answer = items[index]?.index;
    if (answer?._id !== documentId) return undefined;
    const { status, error } = answer;
    const types = [error?.type, error?.caused_by?.type].filter(Boolean).join(", ");
    const problem = `The index answered ${status}${types && ` (${types})`}.`;
    const isOwnFault = (status === 400 || status === 413) && !PASSING.has(error?.type ?? "");
    if (status === 200 || status === 201) outcomes.push({ id, result: "held" });
    else outcomes.push({ id, result: isOwnFault ? "refused" : "later", problem });
  }
  return outcomes;
}

function jsonIn(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
