import { bind, exchange, policy, queue, quorum, to } from "./fixtures.js";

const AT_LEAST_ONCE = { "x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish" };
const SOUND = { ...AT_LEAST_ONCE, "x-delivery-limit": 5 };
const odd = 'it\'s $(a) `b` "c" é/#.*';

/** Definitions with the alarms that they raise on every version, each of which its own fix clears on a live broker. */
export const MENDABLE = {
  "no DLX, under a policy whose keys must survive": {
    queues: [queue(odd)],
    policies: [policy("cap", "^it's.*[*]$", { "max-length": 7 })],
    alarms: [`no-dlx ${odd}`],
  },
  "a missing DLX": { queues: [queue("a", to("a.x"))], alarms: ["dlx-missing a"] },
  "# on a direct exchange": {
    queues: [queue("b", to("b.x")), queue("b-bin")],
    exchanges: [exchange("b.x", "direct"), exchange("b.in", "topic")],
    bindings: [bind("b.x", "b-bin", "#"), bind("b.in", "b", "order.*")],
    alarms: ["dlx-routes-nowhere b"],
  },
  "a key that differs": {
    queues: [queue("c", to("c.x", "dead")), queue("c.dlq")],
    exchanges: [exchange("c.x", "direct")],
    bindings: [bind("c.x", "c.dlq", "Dead")],
    alarms: ["dlx-routes-nowhere c"],
  },
  "a misspelled argument": {
    queues: [queue("d", { "x-dead-letter-exchage": "", "dead-letter-routing-key": "d.dlq" }), queue("d.dlq")],
    alarms: ["misspelled-argument d"],
  },
  "a displaced policy": {
    queues: [queue("e"), queue("e.dlq")],
    policies: [
      policy("e-dlx", "^e$", { "dead-letter-exchange": "", "dead-letter-routing-key": "e.dlq" }),
      policy("e-cap", "^e$", { "max-length": 9 }, 1),
    ],
    alarms: ["policy-displaced e"],
  },
  "a skipped policy": {
    queues: [queue("f"), queue("f.dlq")],
    policies: [
      policy("f-dlx", "^f$", { "dead-letter-exchange": "", "dead-letter-routing-key": "f.dlq", "delivery-limit": 3 }),
    ],
    alarms: ["policy-skipped f"],
  },
  "overflow into a wait loop": {
    queues: [
      queue("g", { ...to("", "g.wait"), "x-max-length": 5 }),
      queue("g.wait", { ...to("", "g"), "x-message-ttl": 5000 }),
      queue("g.dlq"),
    ],
    alarms: ["dead-letter-cycle g"],
  },
  "a DLQ with three limits from one policy": {
    queues: [quorum("h.dlq")],
    policies: [policy("h", "^h\\.", { "message-ttl": 60_000, "max-length": 9, "delivery-limit": 3 })],
    alarms: ["dlq-expires h.dlq", "dlq-overflows h.dlq", "dlq-delivery-limit h.dlq"],
  },
  "at most once": {
    queues: [quorum("i", { ...to("", "i.dlq"), "x-delivery-limit": 5 }), queue("i.dlq")],
    alarms: ["at-most-once i"],
  },
  "at least once, switched off by a policy": {
    queues: [quorum("j", { ...to("", "j.dlq"), ...SOUND }), queue("j.dlq")],
    policies: [policy("j", "^j$", { overflow: "drop-head" })],
    alarms: ["at-least-once-off j"],
  },
  "a TTL in seconds": {
    queues: [queue("k", to("", "k.dlq")), queue("k.dlq")],
    policies: [policy("k", "^k$", { "message-ttl": 3600 })],
    alarms: ["ttl-in-seconds k"],
  },
  "a fanout into two DLQs": {
    queues: [queue("l"), queue("l.dlq"), queue("other.dlq")],
    exchanges: [exchange("l.x", "fanout")],
    bindings: [bind("l.x", "l.dlq"), bind("l.x", "other.dlq")],
    policies: [policy("l", "^l$", { "dead-letter-exchange": "l.x" })],
    alarms: ["copied-to-many-dlqs l"],
  },
  "a policy that also matches the DLQ": {
    queues: [queue("n"), queue("n.dlq")],
    policies: [policy("n", "^n(\\.dlq)?$", { "dead-letter-exchange": "", "dead-letter-routing-key": "n.dlq" })],
    alarms: ["dlq-feeds-itself n.dlq"],
  },
  "a retry loop without an exit": {
    queues: [queue("m", to("", "m2")), queue("m2", { ...to("", "m"), "x-message-ttl": 5000 })],
    alarms: ["retry-loop-without-exit m"],
  },
};

/** The same for faults that depend on the version, or that need a queue declared anew. */
export const OTHERS = {
  "-1 on 3.x": {
    rabbit_version: "3.13.7",
    queues: [quorum("q", { ...to("", "q.dlq"), ...AT_LEAST_ONCE, "x-delivery-limit": -1 }), queue("q.dlq")],
    alarms: ["negative-delivery-limit q"],
  },
  "-1 on 4.x": {
    queues: [
      quorum("q", { ...to("", "q.dlq"), ...AT_LEAST_ONCE, "x-delivery-limit": -1 }),
      quorum("q.dlq", { "x-delivery-limit": -1 }),
    ],
    alarms: ["no-delivery-limit q"],
  },
  "the default limit of a DLQ on 4.x": { queues: [quorum("q.dlq")], alarms: ["dlq-delivery-limit q.dlq"] },
  "no default limit on 3.x": { rabbit_version: "3.10.8", queues: [quorum("q.dlq")], alarms: [] },
  "an operator's limit on a DLQ": {
    queues: [queue("q.dlq")],
    parameters: [{ component: "operator_policy", name: "o", value: { pattern: ".", definition: { expires: 60_000 } } }],
    alarms: ["dlq-expires q.dlq"],
  },
  "a delivery limit that leads into a wait loop": {
    queues: [
      quorum("q", { ...to("", "q.wait"), ...SOUND }),
      queue("q.wait", { ...to("", "q"), "x-message-ttl": 5000 }),
      queue("q.dlq"),
    ],
    alarms: ["dead-letter-cycle q"],
  },
  "two queues that expire into each other": {
    queues: [
      queue("a", { ...to("", "b"), "x-message-ttl": 1000 }),
      queue("b", { ...to("", "a"), "x-message-ttl": 1000 }),
    ],
    alarms: ["dead-letter-cycle a", "dead-letter-cycle b"],
  },
  "a wait queue that leads nowhere": {
    queues: [queue("q", to("", "w")), queue("w", { ...to("gone"), "x-message-ttl": 5000 })],
    alarms: ["dlx-missing q", "dlx-missing w"],
  },
  "a delay queue before a queue without a DLX": {
    queues: [queue("q"), queue("q.delay", { ...to("", "q"), "x-message-ttl": 5000 })],
    alarms: ["no-dlx q"],
  },
  "a key that a retry changes": {
    queues: [queue("q", to("x")), queue("q.dlq"), queue("q.retry", { ...to("", "q"), "x-message-ttl": 5000 })],
    exchanges: [exchange("x", "topic")],
    bindings: [bind("amq.topic", "q", "order.*"), bind("x", "q.dlq", "order.#")],
    alarms: ["dlx-routes-nowhere q"],
  },
  "a binding to an undeclared DLQ": {
    queues: [queue("q", to("amq.fanout"))],
    bindings: [bind("amq.fanout", "absent")],
    alarms: ["dlx-routes-nowhere q", "undeclared-binding absent"],
  },
  "policies of equal priority": {
    queues: [queue("q"), queue("q.dlq")],
    policies: [
      policy("a", "^q$", { "dead-letter-exchange": "", "dead-letter-routing-key": "q.dlq" }),
      policy("b", "^q$", { "max-length": 9 }),
    ],
    alarms: ["policy-displaced q"],
  },
  "a TTL in quotes": {
    queues: [queue("q", { ...to("", "q.dlq"), "x-message-ttl": "5000" }), queue("q.dlq")],
    alarms: ["invalid-argument q"],
  },
  "transient DLQs": {
    queues: [queue("a.dlq", {}, { durable: false }), queue("b.dlq", {}, { auto_delete: true })],
    alarms: ["dlq-transient a.dlq", "dlq-transient b.dlq"],
  },
  "a stream as DLQ": {
    queues: [queue("q", to("", "s")), queue("s", { "x-queue-type": "stream" })],
    alarms: ["dlq-is-stream s"],
  },
  "an event that is called failed": {
    queues: [queue("payment.failed")],
    bindings: [bind("amq.topic", "payment.failed", "payment.failed")],
    alarms: ["no-dlx payment.failed"],
  },
};
