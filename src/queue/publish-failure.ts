import type { Connection } from "../amqp/connection.js";
import { hasCode, PublishError } from "../errors.js";

/** The error of a publish, or `undefined` where a queue took the message. */
export async function failureOf(publishing: Promise<unknown>): Promise<PublishError | undefined> {
  try {
    await publishing;
    return undefined;
  } catch (error) {
    if (error instanceof PublishError) return error;
    throw error;
  }
}

/** Whether the broker nacked the message, as a full queue with `reject-publish` does. */
export function isNack(error: PublishError): boolean {
  return error.outcome === "refused" && error.message.endsWith("when a queue is full.");
}

/** Whether any other message for the same queue would fail too, as opposed to one that is too large to send. */
export function affectsQueue(error: PublishError, writer: Connection): boolean {
  return (
    error.outcome !== "refused" ||
    isNack(error) ||
    hasCode(error.cause, "ACCESS_REFUSED") ||
    writer.blocked !== undefined
  );
}
