import { expect, onTestFinished } from "vitest";
import { listActions } from "../../src/archive/actions.js";
import { openArchive } from "../../src/archive/database.js";
import type { LetterState } from "../../src/archive/letter.js";
import { letterIds } from "../../src/archive/pages.js";
import { isFinished, type Job } from "../../src/jobs/job.js";
import { Jobs } from "../../src/jobs/jobs.js";
import { JobRunner } from "../../src/jobs/runner.js";
import { ManagementClient } from "../../src/management/client.js";
import { managementEndpoint } from "../../src/management/endpoint.js";
import { archiveQueue } from "../../src/operations/archiver/archive-queue.js";
import { startCli } from "../support/cli.js";
import { fill } from "../support/client.js";
import { newDatabase } from "../support/postgres.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

/** A vhost with a queue "dlq", and an empty archive. */
export async function scene() {
  const v = await vhost();
  const db = await newDatabase();
  const archive = await openArchive(db);
  onTestFinished(() => archive.close());
  const broker = { url: v.url, management: new ManagementClient(managementEndpoint(v.url, v.managementUrl)) };
  const place = { vhost: v.name, queue: "dlq" };
  await v.ch.assertQueue("dlq");

  /** A plain consumer, which rejects what `fails` says. Gives the ids that it has seen. */
  async function consume(queue: string, fails: (id: string) => boolean = () => false) {
    const ch = await v.channel();
    const seen: string[] = [];
    await ch.consume(queue, (message) => {
      if (!message) return;
      seen.push(message.properties.messageId);
      if (fails(message.properties.messageId)) ch.reject(message, false);
      else ch.ack(message);
    });
    return { seen, stop: () => ch.close() };
  }

  /** Lets messages with these ids die in `queue`. */
  async function kill(queue: string, messageIds: string[]) {
    await v.ch.assertQueue(queue, { deadLetterExchange: "", deadLetterRoutingKey: "dlq" });
    const before = await v.depth("dlq");
    const consumer = await consume(queue, () => true);
    await fill(v, queue, messageIds);
    await until(async () => (await v.depth("dlq")) === before + messageIds.length);
    await consumer.stop();
  }

  /** A running instance. `errors` collects what it reports. */
  function service(url = v.url) {
    const errors: unknown[] = [];
    const brokers = new Map([[v.name, { ...broker, url }]]);
    const runner = new JobRunner({ archive, brokers, onError: (error) => errors.push(error) });
    const as = (name: string) => new Jobs(runner, { name, role: "operator" });
    const jobs = as("ann");
    runner.start();
    onTestFinished(() => runner.close());
    const when = async (id: string, met: (job: Job) => unknown) =>
      (await until(async () => {
        const job = await jobs.get(id);
        return met(job) ? job : undefined;
      }, String(met))) as Job;
    async function planned(request = {}) {
      const { id } = await jobs.plan({ ...place, from: "archive", selection: {}, ...request });
      return when(id, ({ state }) => state !== "planning");
    }
    return Object.assign(jobs, {
      errors,
      when,
      planned,
      as,
      close: () => runner.close(),
      onChange: (listener) => runner.onChange(listener),
      started: async (request = {}, pace = {}) => (await jobs.start((await planned(request)).id, pace)).id,
      /** The finished job, whose counts have been checked against its plan. */
      async ended(id: string) {
        const job = await when(id, ({ state }) => isFinished(state));
        const { selected, replayed, failed, skipped } = job.report;
        expect([selected, replayed + failed + skipped]).toEqual([job.plan.report.selected, selected]);
        return job;
      },
    });
  }

  return {
    ...{ v, db, archive, broker, place, consume, kill, service },
    drain: () => archiveQueue(archive, broker, "dlq"),
    async archived(queue: string, messageIds: string[]) {
      await kill(queue, messageIds);
      await archiveQueue(archive, broker, "dlq");
    },
    letters: (state: LetterState) => letterIds(archive, { ...place, state }, 100_000),
    /** The ids of the messages that wait in `queue`, which takes them. */
    arrived: async (queue: string) => (await v.drain(queue)).map(({ properties }) => properties.messageId),
    /** The action log, the oldest first, as "actor kind count". */
    log: async () => (await listActions(archive)).actions.map((a) => `${a.actor} ${a.kind} ${a.count}`).reverse(),
    replay: (...args: string[]) => startCli(["replay", "dlq", "--archived", "--db", db, "--json", ...args], v),
  };
}
