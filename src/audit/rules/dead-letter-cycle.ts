import { HIGHEST_DELIVERY_LIMIT } from "../../topology/definition.js";
import { cyclesOf, type DeathReason } from "../../topology/model/trace.js";
import type { Changes } from "../remedy.js";
import type { Rule } from "../rule.js";
import { aMessageThatDies, endOf } from "../wording.js";

const NO_EXPIRY: Changes = { "message-ttl": null };

/** What stops a queue from starting such a cycle. */
const PREVENTION: Partial<Record<DeathReason, Changes>> = {
  maxlen: { overflow: "reject-publish" },
  delivery_limit: { "delivery-limit": HIGHEST_DELIVERY_LIMIT },
};

export const deadLetterCycle: Rule = {
  name: "dead-letter-cycle",
  severity: "error",
  reads: ["message-ttl", "delivery-limit", "max-length", "max-length-bytes", "overflow"],
  check(queue, model) {
    const cycles = cyclesOf(model, queue);
    const [first] = cycles;
    if (!first) return undefined;
    const { path } = first.loss;
    const reasons = [...new Set(cycles.map(({ reason }) => reason))];
    const expiring = path.find(
      (name) => model.role(name) !== "wait" && model.queue(name).settings.messageTtlMs !== undefined,
    );
    const settings =
      first.reason === "rejected" || model.role(queue.name) === "wait"
        ? { queue: model.queue(expiring ?? path.at(-1) ?? queue.name), changes: NO_EXPIRY }
        : { queue, changes: Object.assign({}, ...reasons.map((reason) => PREVENTION[reason] ?? NO_EXPIRY)) };
    return {
      message:
        `${aMessageThatDies(queue, reasons)} ${endOf(first.loss)}: its route leads back to a queue that it died in, ` +
        "and the broker lets a message go round only if a consumer rejected it on the way.",
      remedy: { advice: "The other way out is to dead-letter them to a DLQ.", settings },
    };
  },
};
