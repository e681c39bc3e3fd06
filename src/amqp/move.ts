import type { PublishError } from "../errors.js";
import type { Copy } from "../message/copy.js";
import { makeSendable } from "../message/sendable.js";
import { BrokerError } from "./broker-error.js";
import type { Publication, Publisher } from "./publisher.js";

/** The place that a message is moved from: a delivery, or a row or line that is marked once the copy is safe. */
export interface Original {
  /** Lets go of the original. False if that was no longer possible. */
  ack(): boolean;
}

/**
 * The one routine that moves a message: the original is let go only after a queue has confirmed the copy.
 * Call it for many messages without waiting, and they are pipelined.
 *
 * It fails with a `PublishError` and leaves the original untouched. It resolves to false where the copy is safe but
 * the original's channel had closed, so that the message now exists twice.
 */
export function move(publisher: Publisher, original: Original, copy: Copy): Promise<boolean> {
  return new Promise((resolve, reject) => startMove(publisher, original, copy, resolve, reject));
}

/** The body of `move`, for a caller that moves too many messages to pay for a promise each. */
export function startMove(
  publisher: Publisher,
  original: Original,
  copy: Copy,
  moved: (wasAcked: boolean) => void,
  failed: (error: unknown) => void,
): void {
  const { exchange, routingKey } = copy;
  const publication: Publication = { exchange, routingKey, form: (limits) => makeSendable(copy, limits) };
  const answered = (error?: PublishError): void => {
    if (error) {
      // The broker closed the channel over one of several messages. Sent alone, each gets its own answer.
      const isShared = error.outcome === "unknown" && error.cause instanceof BrokerError;
      if (isShared) publisher.publishAlone(publication).then(() => answered(), failed);
      else failed(error);
      return;
    }
    try {
      moved(original.ack());
    } catch (thrown) {
      failed(thrown);
    }
  };
  publisher.send(publication, answered);
}
