// What each library does to its messages under each fault. docs/guarantees.md gives the method.
import { createRequire } from "node:module";
import { startBroker } from "../dist/demo/broker/broker.js";
import { startRun } from "./faults/run.mjs";
import { scenarios } from "./faults/scenarios.mjs";
import { describe } from "./faults/tally.mjs";
import { QUEUE_TYPES } from "./harness/stage.mjs";
import { printHead, printRow } from "./harness/table.mjs";

const PEERS = ["rascal", "rabbitmq-client"];
const LIBRARIES = ["lazaret", ...PEERS];

/** By default the broker looks for consumer timeouts once a minute, and tries a held dead letter every three. */
const QUICK_TIMERS =
  "[{rabbit, [{channel_tick_interval, 500}, {dead_letter_worker_publisher_confirm_timeout, 2000}]}].\n";

/** Each fault runs once, on every library and queue type at the same time. */
export async function faults({ rounds, scaled }) {
  const broker = await startBroker({ config: ["collect_statistics_interval = 5000"], advancedConfig: QUICK_TIMERS });
  try {
    const require = createRequire(import.meta.url);
    const versions = PEERS.map((peer) => `${peer} ${require(`../node_modules/${peer}/package.json`).version}`);
    console.log(`RabbitMQ ${broker.version}, ${versions.join(", ")}\n`);
    printHead("Fault", "Queue", "Lazaret", ...PEERS);
    for (const scenario of scenarios({ rounds, count: scaled(100) })) {
      const cells = await play(scenario, broker);
      for (const type of QUEUE_TYPES) printRow(scenario.name, type, ...cells.splice(0, LIBRARIES.length));
    }
  } finally {
    await broker.stop();
  }
}

async function play({ before, each, together, after, timeout, patienceMs, mustBeReported }, broker) {
  await before?.(broker);
  const starts = QUEUE_TYPES.flatMap((type) =>
    LIBRARIES.map((library) => startRun(broker, { library, type, timeout })),
  );
  try {
    const runs = await Promise.all(starts);
    await Promise.all(runs.map((run) => each?.(run)));
    await together?.(runs, broker);
    const records = await Promise.all(runs.map((run) => run.finish(patienceMs)));
    return records.map((record) => describe(record, { mustBeReported }));
  } finally {
    await Promise.allSettled(starts.map(async (start) => (await start).close()));
    await after?.(broker);
  }
}
