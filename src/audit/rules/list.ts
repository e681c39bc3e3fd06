import type { Rule } from "../rule.js";
import { atLeastOnceOff } from "./at-least-once-off.js";
import { atMostOnce } from "./at-most-once.js";
import { autoAck } from "./auto-ack.js";
import { brokerBug } from "./broker-bug.js";
import { cannotTell } from "./cannot-tell.js";
import { copiedToManyDlqs } from "./copied-to-many-dlqs.js";
import { deadLetterCycle } from "./dead-letter-cycle.js";
import { deadLetterOnExchange } from "./dead-letter-on-exchange.js";
import { deadLettersHeld } from "./dead-letters-held.js";
import { dlqDeliveryLimit } from "./dlq-delivery-limit.js";
import { dlqExpires } from "./dlq-expires.js";
import { dlqFeedsItself } from "./dlq-feeds-itself.js";
import { dlqIsStream } from "./dlq-is-stream.js";
import { dlqNotEmpty } from "./dlq-not-empty.js";
import { dlqNotFed } from "./dlq-not-fed.js";
import { dlqOverflows } from "./dlq-overflows.js";
import { dlqTransient } from "./dlq-transient.js";
import { dlxMissing } from "./dlx-missing.js";
import { dlxRoutesNowhere } from "./dlx-routes-nowhere.js";
import { duplicatePolicy } from "./duplicate-policy.js";
import { invalidArgument } from "./invalid-argument.js";
import { misspelledArgument } from "./misspelled-argument.js";
import { negativeDeliveryLimit } from "./negative-delivery-limit.js";
import { noDeliveryLimit } from "./no-delivery-limit.js";
import { noDlx } from "./no-dlx.js";
import { perMessageTtl } from "./per-message-ttl.js";
import { policyDisplaced } from "./policy-displaced.js";
import { policySkipped } from "./policy-skipped.js";
import { retryLoopWithoutExit } from "./retry-loop-without-exit.js";
import { sharedDlq } from "./shared-dlq.js";
import { ttlInSeconds } from "./ttl-in-seconds.js";
import { undeclaredBinding } from "./undeclared-binding.js";

/** A new rule is one file in `rules/` and one line here. Where two fixes set one key, the earlier rule decides. */
export const RULES: readonly Rule[] = [
  noDlx,
  dlxMissing,
  dlxRoutesNowhere,
  misspelledArgument,
  invalidArgument,
  policyDisplaced,
  policySkipped,
  deadLetterCycle,
  negativeDeliveryLimit,
  deadLettersHeld,
  dlqExpires,
  dlqOverflows,
  dlqTransient,
  dlqIsStream,
  dlqDeliveryLimit,
  atMostOnce,
  atLeastOnceOff,
  noDeliveryLimit,
  ttlInSeconds,
  copiedToManyDlqs,
  retryLoopWithoutExit,
  dlqNotEmpty,
  autoAck,
  dlqFeedsItself,
  deadLetterOnExchange,
  duplicatePolicy,
  undeclaredBinding,
  brokerBug,
  dlqNotFed,
  perMessageTtl,
  sharedDlq,
  cannotTell,
];
