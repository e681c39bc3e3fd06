import { expect, test } from "vitest";
import { Model } from "../../src/topology/model/model.js";
import { compareWithBroker } from "../audit/proof/compare.js";
import { ownBroker } from "../support/broker.js";
import { vhost } from "../support/vhost.js";

const SEED = Number(process.env.LAZARET_TEST_SEED ?? 1000);
const VHOSTS = 6;
const PER_VHOST = 56;
const INSTALLED = "the installed RabbitMQ";

test.each([
  ["3.10.8", 0],
  ["3.13.7", 100],
  ["4.2.5", 200],
  ...(process.env.LAZARET_TEST_BROKER_HOME ? [[INSTALLED, 300] as const] : []),
])(`dead letters land where the model says, in ${VHOSTS * PER_VHOST} topologies on %s`, async (version, offset) => {
  const broker = await ownBroker(version === INSTALLED ? {} : { version });
  const trials = await Promise.all(
    Array.from({ length: VHOSTS }, async (_, i) =>
      compareWithBroker(await vhost(broker), SEED + offset + i, PER_VHOST),
    ),
  );
  const tally: Record<string, number> = {};
  for (const { verdict, losses } of trials.flatMap(({ outcomes }) => outcomes)) {
    const outcome = `${verdict} ${losses[0]?.cause ?? ""}`.trim();
    tally[outcome] = (tally[outcome] ?? 0) + 1;
  }
  console.log(`RabbitMQ ${broker.version}: ${JSON.stringify(tally)}`);
  expect(trials.flatMap(({ disagreements, live }) => disagreements(live))).toEqual([]);
  expect(trials.flatMap(({ disagreements, written }) => disagreements(new Model(written)))).toEqual([]);
  // Deleting the vhosts one by one would take longer than the trials.
  await broker.kill();
});
