import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "amqplib";
import { startBroker } from "../../dist/demo/broker/broker.js";

export const QUEUE_TYPES = ["quorum", "classic"];
const PATIENCE_MS = 600_000;

/** Gives `work` a folder, and removes it afterwards. */
export async function withFolder(work) {
  const folder = mkdtempSync(join(tmpdir(), "lazaret-bench-"));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** Gives `work` a private broker, with the means to fill and check its queues. */
export async function withBroker(work) {
  // RabbitMQ's own interval: the private broker's is ten times as busy.
  const broker = await startBroker({ plugins: ["rabbitmq_shovel"], config: ["collect_statistics_interval = 5000"] });
  try {
    const connection = await connect(broker.url, { noDelay: true });
    connection.on("error", () => {});
    console.log(`RabbitMQ ${broker.version}\n`);
    await work({ ...broker, ...queuesOn(await connection.createConfirmChannel()) });
    await connection.close();
  } finally {
    await broker.stop();
  }
}

function queuesOn(channel) {
  return {
    /** Makes the queue anew, so that no run inherits another's. */
    async declare(queue, type, args = {}) {
      await channel.deleteQueue(queue);
      await channel.assertQueue(queue, { arguments: { "x-queue-type": type, ...args } });
    },
    remove: (queue) => channel.deleteQueue(queue),
    async fill(queue, count, make) {
      for (let n = 1; n <= count; n++) {
        const { body, ...properties } = make(n, count);
        channel.sendToQueue(queue, body, { ...properties, persistent: true });
        if (n % 2000 === 0) await channel.waitForConfirms();
      }
      await channel.waitForConfirms();
    },
    /** Waits until the queue holds `count`, and fails if it does not come to that. */
    async reaches(queue, count, patienceMs = PATIENCE_MS) {
      const deadline = performance.now() + patienceMs;
      for (;;) {
        const { messageCount } = await channel.checkQueue(queue);
        if (messageCount === count) return;
        if (performance.now() > deadline) throw new Error(`"${queue}" holds ${messageCount}, not ${count}`);
        await sleep(50);
      }
    },
  };
}
