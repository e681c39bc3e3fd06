import { describe, expect, test } from "vitest";
import { Connection } from "../../src/amqp/connection.js";
import { readDeclaration } from "../../src/amqp/declaration.js";
import { Scan, type ScanOptions } from "../../src/queue/scan.js";
import { type BrokerAccess, BrokerSession } from "../../src/queue/session.js";
import { isAtLeast } from "../../src/topology/effective.js";
import {
  consume,
  drainIds,
  filled,
  ids,
  idsOf,
  limitByPolicy,
  managed,
  park,
  publish,
  QUORUM,
  reject,
  shop,
  TYPES,
} from "../operations/fixtures.js";
import { planReplay, replay } from "../support/operations.js";
import { proxy } from "../support/proxy.js";
import { until } from "../support/until.js";
import { configureToCheck } from "../support/versions.js";
import { type Vhost, vhost } from "../support/vhost.js";

/** Reads `dlq` and leaves everything. `between` runs after each batch. */
function look(broker: BrokerAccess, options: ScanOptions = {}, between: (seen: string[]) => unknown = () => {}) {
  return BrokerSession.run(broker, "test", async (session) => {
    const scan = await Scan.open(session, "dlq", options);
    const seen: string[] = [];
    try {
      for (let batch = await scan.next(Infinity); batch.length > 0; batch = await scan.next(Infinity)) {
        seen.push(...batch.map(({ properties }) => properties.get("messageId") as string));
        await scan.leave(batch);
        await between(seen);
      }
    } finally {
      await scan.close();
    }
    return { seen, shortfall: scan.shortfall, warnings: [...session.warnings] };
  });
}

async function dlqOf(args: object, count: number) {
  const v = await vhost();
  await v.ch.assertQueue("dlq", { arguments: args });
  await park(v, ids(count));
  return v;
}

async function expectAllThere(v: Vhost, count: number) {
  await filled(v, "dlq", count);
  expect((await drainIds(v, "dlq")).sort()).toEqual(ids(count).sort());
}

describe.each(TYPES)("a scan of a %s queue", (_, type) => {
  test("sees 2,500 messages once, and leaves them in order", async () => {
    const v = await dlqOf(type, 2500);
    expect(await look(managed(v))).toEqual({ seen: ids(2500), shortfall: undefined, warnings: [] });
    await filled(v, "dlq", 2500);
    expect(await drainIds(v, "dlq")).toEqual(ids(2500));
  });

  test.each(["consumes", "gets"])("that %s has given all back by the time it is closed", async (how) => {
    const v = await dlqOf({ ...type, ...(type === QUORUM && { "x-delivery-limit": 10_000 }) }, 30);
    const broker =
      how === "gets" ? { url: await v.user({ configure: configureToCheck(v.version, "^dlq$") }) } : managed(v);
    await BrokerSession.run(broker, "test", async (session) => {
      for (let round = 0; round < 15; round++) {
        const scan = await Scan.open(session, "dlq");
        for (let read = 0; read < 30; ) read += (await scan.next(8)).length || 30;
        await scan.close();
        expect([round, (await session.counts("dlq")).ready]).toEqual([round, 30]);
      }
    });
  });

  test("with a limit does not touch the rest", async () => {
    const v = await dlqOf(type, 30);
    await planReplay(managed(v), { queue: "dlq", limit: 7 });
    await filled(v, "dlq", 30);
    expect(idsOf((await v.drain("dlq")).filter(({ fields }) => fields.redelivered)).sort()).toEqual(ids(7));
  });

  test("says so when another reader takes the rest", async () => {
    const v = await dlqOf(type, 30);
    const { seen, shortfall } = await look(managed(v), {}, () => v.drain("dlq"));
    expect(shortfall).toContain(`Read only ${seen.length} of the 30 messages`);
  });

  test("says so when the queue is deleted", async () => {
    const v = await dlqOf(type, 30);
    expect((await look(managed(v), {}, () => v.ch.deleteQueue("dlq"))).shortfall).toContain("deleted");
  });

  test("that has held messages for too long gives them back, and still sees each once", async () => {
    const v = await dlqOf(type, 100);
    const holdMs = 1000;
    let firstBatchAt: number | undefined;
    const { seen, shortfall } = await look(managed(v), { holdMs }, async (sofar) => {
      firstBatchAt ??= performance.now();
      await until(() => performance.now() - (firstBatchAt ?? 0) > holdMs);
      if (sofar.length > 4) await filled(v, "dlq", 100);
    });
    expect({ seen, shortfall }).toEqual({ seen: ids(100), shortfall: undefined });
    await expectAllThere(v, 100);
  });
});

describe("what is left in a quorum DLQ", () => {
  test.each(["with", "without"])(
    "survives 50 runs of every kind, %s the management API",
    async (api) => {
      const v = await vhost();
      // The limit that 4.x gives by default, for the brokers that have none.
      await shop(v, { dlq: { ...QUORUM, ...(v.version.startsWith("3.") && { "x-delivery-limit": 20 }) } });
      await publish(v, "shop", "order.created", ids(8));
      await reject(v, "work", 8);
      await filled(v, "dlq", 8);
      await v.ch.deleteQueue("work");
      const broker = api === "with" ? managed(v) : { url: v.url };
      const interrupted = () => {
        const stop = new AbortController();
        return replay(
          broker,
          { queue: "dlq" },
          { signal: stop.signal, onProgress: ({ done }) => done > 0 && stop.abort() },
        );
      };
      const runs = [
        () => planReplay(broker, { queue: "dlq" }),
        () => replay(broker, { queue: "dlq" }),
        () => replay(broker, { queue: "dlq", limit: 5 }),
        interrupted,
      ];
      for (let run = 0; run < 50; run++) await runs[run % runs.length]();

      await filled(v, "dlq", 8);
      const left = await v.drain("dlq");
      expect(idsOf(left).sort()).toEqual(ids(8));
      for (const { fields, properties } of left) {
        expect(fields.routingKey).toBe("order.created");
        expect(properties.headers["x-death"]).toMatchObject([{ queue: "work", reason: "rejected", exchange: "shop" }]);
      }
    },
    180_000,
  );

  test.each([0, 1])("survives a delivery limit of %i", async (limit) => {
    const v = await dlqOf({ ...QUORUM, "x-delivery-limit": limit }, 10);
    for (const broker of [managed(v), { url: v.url }, managed(v)]) expect((await look(broker)).seen).toEqual(ids(10));
    await expectAllThere(v, 10);
  });

  test("survives a policy's limit that cannot be seen", async () => {
    const v = await vhost();
    await limitByPolicy(v, "dlq", { "delivery-limit": 2 });
    await v.ch.assertQueue("dlq", { arguments: { ...QUORUM, "x-delivery-limit": 1_000_000 } });
    await park(v, ids(5));
    for (let run = 0; run < 6; run++) await look({ url: v.url });
    await expectAllThere(v, 5);
  });

  test.each(["drop-head", "reject-publish"])("survives in a full queue with overflow %s", async (overflow) => {
    const v = await dlqOf({ ...QUORUM, "x-delivery-limit": 1, "x-max-length": 100, "x-overflow": overflow }, 100);
    // A quorum queue starts to refuse only once it is past its limit.
    const count = overflow === "drop-head" ? 100 : 101;
    await park(v, ids(count).slice(100));
    for (let run = 0; run < 3; run++) expect((await look(managed(v))).warnings).toEqual([]);
    await expectAllThere(v, count);
  });

  test("keeps its key for a later replay when only the default exchange can copy it", async () => {
    const v = await vhost();
    await shop(v, { dlq: { ...QUORUM, "x-delivery-limit": 1 } });
    await publish(v, "dlx", "order.paid", ["a"]);
    const url = await v.user({ configure: configureToCheck(v.version, "^dlq$") });
    for (let run = 0; run < 3; run++) await look(managed(v, url));
    await replay(managed(v), { queue: "dlq", to: { queue: "work" } });
    const [{ fields, properties }] = await v.drain("work");
    expect(fields.routingKey).toBe("order.paid");
    expect(Object.keys(properties.headers).filter((name) => /scan|arrival/.test(name))).toEqual([]);
  });

  test("is not touched by a user who could not copy it", async () => {
    const v = await dlqOf({ ...QUORUM, "x-delivery-limit": 20 }, 3);
    const url = await v.user({ write: "^$" });
    for (const broker of [managed(v, url), { url }]) {
      await expect(look(broker)).rejects.toMatchObject({ code: "UNSAFE", message: expect.stringContaining("write") });
    }
    expect((await v.drain("dlq")).map(({ fields }) => fields.redelivered)).toEqual([false, false, false]);
  });

  test("can be read by that user where the limit is out of reach", async () => {
    const v = await dlqOf({ ...QUORUM, "x-delivery-limit": 2 ** 31 - 1 }, 3);
    expect(
      (await look(managed(v, await v.user({ write: "^$", configure: configureToCheck(v.version, "^dlq$") })))).seen,
    ).toEqual(ids(3));
  });

  test("gives up a header too large to copy, and not its life, at its last delivery", async () => {
    const v = await dlqOf({ ...QUORUM, "x-delivery-limit": 1 }, 0);
    await park(v, ["large"], "work", { headers: { note: "x".repeat(20_000) } });
    const broker = managed(v, `${v.url}?frameMax=8192`);
    expect((await look(broker)).warnings).toEqual([expect.stringContaining("Raise the queue's delivery-limit")]);
    expect((await look(broker)).warnings).toEqual([expect.stringContaining("could not be copied whole")]);
    const [{ properties }] = await v.drain("dlq");
    expect(properties.headers).toMatchObject({ "lazaret-removed-headers": "note", "x-death": [{ queue: "work" }] });
  });
});

test("an auto-delete queue outlives a scan, also by a user who cannot see that it is one", async () => {
  const v = await vhost();
  await v.ch.assertQueue("dlq", { autoDelete: true });
  await park(v, ids(10));
  for (const broker of [managed(v), { url: await v.user({ configure: configureToCheck(v.version, "^dlq$") }) }]) {
    expect((await look(broker)).seen).toEqual(ids(10));
  }
  expect(await v.depth("dlq")).toBe(10);
});

test("a scan behind another single active consumer ends when it is stopped", async () => {
  const v = await dlqOf({ "x-single-active-consumer": true }, 5);
  await consume(v, "dlq", { ms: Number.POSITIVE_INFINITY });
  expect((await look(managed(v), { signal: AbortSignal.timeout(500) })).seen).toEqual([]);
});

test("a lost connection ends a replay with UNREACHABLE, and loses nothing", async () => {
  const v = await dlqOf(QUORUM, 1000);
  await v.ch.assertQueue("work");
  const { url, cut } = await proxy(v.url);
  const running = replay(managed(v, url), { queue: "dlq" }, { onProgress: ({ done }) => done >= 100 && cut() });
  await expect(running).rejects.toMatchObject({ code: "UNREACHABLE", message: expect.stringContaining("still in") });
  const consumers = await Promise.all(["work", "dlq"].map((queue) => consume(v, queue, { prefetch: 500 })));
  await until(() => new Set(consumers.flatMap(({ seen }) => seen)).size === 1000, "every message");
});

test("a queue's declaration is read over AMQP, and a missing queue is not created", async () => {
  const v = await vhost();
  const limits = {
    ...{ "x-max-length": 5, "x-max-length-bytes": 2 ** 40, "x-message-ttl": 1000, "x-overflow": "reject-publish" },
    ...{ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "12", "x-single-active-consumer": true },
  };
  const quorum = { ...limits, ...QUORUM, "x-delivery-limit": 3 };
  // RabbitMQ 4.3 refuses a transient queue that is not exclusive.
  const durable = isAtLeast(v.version, 4, 3);
  await v.ch.assertQueue("classic", { autoDelete: true, durable, arguments: limits });
  await v.ch.assertQueue("quorum", { arguments: quorum });
  const connection = await Connection.open(v.url);
  const [classic, ...others] = await Promise.all(
    ["classic", "quorum", "missing"].map((q) => readDeclaration(connection, q)),
  );
  await connection.close();
  expect(classic).toMatchObject({ durable, autoDelete: true, arguments: limits });
  expect(others).toEqual([{ durable: true, autoDelete: false, arguments: quorum }, undefined]);
  await expect(v.depth("missing")).rejects.toThrow("NOT_FOUND");
});
