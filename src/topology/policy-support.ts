import { isAtLeast } from "./effective.js";

// From `capabilities()` of each queue type in RabbitMQ's source, 3.10.8 to 4.3.5.

const MIRRORING = ["ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure"];
const CLASSIC_ONLY = [...MIRRORING, "max-priority", "queue-mode", "queue-master-locator"];
const QUORUM_ONLY = ["delivery-limit", "dead-letter-strategy"];
const STREAM_ONLY = ["max-age", "stream-max-segment-size-bytes", "initial-cluster-size"];
const IN_MEMORY = ["max-in-memory-length", "max-in-memory-bytes"];
const NOT_FOR_STREAMS = [
  "dead-letter-exchange",
  "dead-letter-routing-key",
  "max-length",
  "message-ttl",
  "expires",
  "overflow",
];

/** The keys that make a broker of this version skip a whole policy for a queue of this type. */
export function unsupportedPolicyKeys(type: string, brokerVersion: string): string[] {
  // These lists grew in a patch release of 3.12, which this takes for the whole line.
  const since312 = isAtLeast(brokerVersion, 3, 12);
  const groupSize = since312 ? ["target-group-size"] : [];
  switch (type) {
    case "classic":
      return [
        ...QUORUM_ONLY,
        ...STREAM_ONLY,
        ...groupSize,
        ...(since312 ? IN_MEMORY : []),
        ...(isAtLeast(brokerVersion, 4, 0) ? [] : ["queue-leader-locator"]),
      ];
    case "quorum":
      return [...CLASSIC_ONLY, ...STREAM_ONLY];
    case "stream":
      return [...CLASSIC_ONLY, ...QUORUM_ONLY, ...IN_MEMORY, ...NOT_FOR_STREAMS, ...groupSize];
    default:
      return [];
  }
}
