import type { AlertRule } from "./rule.js";

/** No answer over AMQP, or none from a management API that is expected to give one. */
export const brokerUnreachable: AlertRule<unknown> = {
  about: "vhosts that cannot be reached",
  advice: "Check the broker, the network and the user's permissions.",
  find({ snapshot: { vhost, broker, management } }) {
    const down = [broker, management].find((health) => health?.ok === false);
    if (!down) return [];
    const summary = `The ${down === broker ? "broker" : "management API"} is unreachable for vhost "${vhost}"`;
    // A broker that starts answers over AMQP before its management API does.
    return [{ vhost, queue: null, group: null, summary, advice: down.error, lesser: down !== broker }];
  },
  canObserve: () => true,
};
