import { BrokerError } from "../../amqp/broker-error.js";
import type { Inspector, QueueKnowledge } from "../../queue/inspector.js";
import type { BrokerSession } from "../../queue/session.js";
import type { EffectiveSettings } from "../../topology/effective.js";
import { dropsHead, hasLimits, mayDrop } from "./capacity.js";
import { Pace } from "./pace.js";
import type { Destination, SkipReason } from "./report.js";

/** What a look at a destination shows, before anything is sent. */
export interface TargetCheck {
  /** Why nothing can go there. */
  obstacle?: SkipReason;
  pace?: Pace;
  settings?: EffectiveSettings;
  /** Whether a message that it has confirmed can vanish without being dead-lettered, for all that is known. */
  mayDrop?: boolean;
}

/** Looks at a destination without changing it, and warns of what could not be checked. */
export async function checkTarget(
  session: BrokerSession,
  inspector: Pick<Inspector, "queue">,
  destination: Destination,
): Promise<TargetCheck> {
  const { exchange, queue } = destination;
  if (exchange !== null) {
    const refusal = await session.reader.withChannel((channel) => channel.checkExchange(exchange)).catch(brokerError);
    if (refusal) return unreachable(`Exchange "${exchange}"`, refusal);
    session.warnings.add(
      `Every queue that exchange "${exchange}" routes a message to gets it, also those that handled it before. ` +
        "Only the limits of the queue that it failed in are respected.",
    );
  }
  if (queue === null) return { mayDrop: true };
  const counts = await session.counts(queue).catch(brokerError);
  if (counts instanceof BrokerError)
    return exchange === null ? unreachable(`Queue "${queue}"`, counts) : { mayDrop: true };
  const knowledge = await inspector.queue(queue);
  const { settings, delaysReturns } = knowledge;
  if (delaysReturns && dropsHead(settings) && settings.deadLetterExchange === undefined) {
    const detail =
      `"${queue}" drops its oldest messages when it is full, and its depth leaves out those that its delayed retry ` +
      'holds back, so its free room cannot be told. Give it "overflow: reject-publish" with a policy, and try again.';
    return { obstacle: { reason: "no-room", detail } };
  }
  const warning = warningAbout(queue, knowledge);
  if (warning) session.warnings.add(warning);
  return { pace: Pace.of(session, queue, knowledge, counts), settings, mayDrop: mayDrop(knowledge) };
}

function warningAbout(queue: string, { known, settings, notUnderstood }: QueueKnowledge): string | undefined {
  if (known === "everything") {
    return hasLimits(settings)
      ? `"${queue}" has a length limit or a TTL, so it gets messages as it has room.`
      : undefined;
  }
  const caution = "Lazaret watches its depth, and stops if it drops messages.";
  if (notUnderstood) return `It is not known what ${notUnderstood} does to messages in "${queue}". ${caution}`;
  return (
    `The ${known === "nothing" ? "arguments and policies" : "policies"} of "${queue}" could not be checked without ` +
    `the management API. ${caution} Give the option "managementUrl" to be sure.`
  );
}

function unreachable(subject: string, error: BrokerError): TargetCheck {
  const problem =
    error.code === "NOT_FOUND" ? "does not exist. Declare it" : `is not open to us (${error.message}). Fix that`;
  return { obstacle: { reason: "unreachable", detail: `${subject} ${problem}, or use the option "to".` } };
}

function brokerError(error: unknown): BrokerError {
  if (error instanceof BrokerError) return error;
  throw error;
}
