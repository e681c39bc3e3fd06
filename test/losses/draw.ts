import fc from "fast-check";

const often = <T>(usual: T, ...others: T[]) =>
  fc.oneof({ weight: 2, arbitrary: fc.constant(usual) }, { weight: 1, arbitrary: fc.constantFrom(...others) });

const queue = {
  /** "default" leaves the type to the vhost. */
  type: fc.constantFrom("classic", "quorum", "quorum", "default"),
  by: fc.constantFrom("argument", "policy"),
  deliveryLimit: fc.constantFrom(undefined, undefined, undefined, 0, 1, 2, 5, -1),
  limit: fc.constantFrom(undefined, "length", "length", "bytes"),
  overflow: fc.constantFrom("drop-head", "reject-publish"),
  priorities: often(false, true),
  singleActiveConsumer: often(false, false, true),
};

export const OPERATIONS = [
  "peek",
  "peek some",
  "export",
  "dry run",
  "replay",
  "replay some",
  "replay slowly",
  "replay to original",
  "canary",
  "discard some",
  "archive",
] as const;

const scenario = fc.record(
  {
    defaultType: fc.constantFrom("classic", "quorum"),
    count: fc.integer({ min: 5, max: 60 }),
    dlq: fc.record({
      ...queue,
      ttl: often(undefined, 600_000, 600_000, 1500),
      fill: fc.constantFrom("roomy", "full", "over-full"),
      trickle: often(false, true),
    }),
    target: fc.record({
      ...queue,
      ttl: often(undefined, 600_000, 1000, 1000),
      size: fc.integer({ min: 2, max: 30 }),
      older: often(0, 1, 2),
      deadLetters: often(false, true),
      consumer: fc.constantFrom("fast", "slow", "absent"),
    }),
    operations: fc.array(fc.constantFrom(...OPERATIONS, "replay", "replay"), {
      minLength: 1,
      maxLength: 2,
      size: "max",
    }),
    fault: fc.constantFrom(undefined, "cut", "interrupt"),
    /** For each run that has the fault, after how many reports of progress it comes. */
    faultAfter: fc.array(fc.integer({ min: 1, max: 8 }), { minLength: 8, maxLength: 8 }),
    management: fc.boolean(),
  },
  { noNullPrototype: true },
);

export type Scenario = ReturnType<typeof drawScenarios>[number];

/** The same seed gives the same scenarios, and a longer list starts with a shorter one. */
export function drawScenarios(seed: number, count: number) {
  return fc.sample(fc.noBias(scenario), { seed, numRuns: count });
}
