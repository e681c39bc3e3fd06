import { afterAll, beforeAll, expect, test } from "vitest";
import type { Broker } from "../../src/demo/broker/broker.js";
import { drainIds, ids, managed, park, publish, QUORUM } from "../operations/fixtures.js";
import { startChosenBroker } from "../support/chosen-broker.js";
import { replay } from "../support/operations.js";
import { slowSuite } from "../support/slow.js";
import { type Vhost, vhost } from "../support/vhost.js";

const FAULTS = {
  "is too busy to answer": "sys:suspend(Name), timer:sleep(2000), sys:resume(Name)",
  "has no leader": "ra:stop_server(quorum_queues, Id), timer:sleep(2000), ra:restart_server(quorum_queues, Id)",
};

// The broker reports such a queue as empty and unused.
slowSuite("a quorum queue that gives no counts", () => {
  let broker: Broker;
  beforeAll(async () => {
    broker = await startChosenBroker();
  });
  afterAll(() => broker?.stop());

  /** Starts a fault that ends by itself. */
  function inflict(v: Vhost, queue: string, fault: keyof typeof FAULTS) {
    const found = `{ok, Q} = rabbit_amqqueue:lookup(rabbit_misc:r(<<"${v.name}">>, queue, <<"${queue}">>))`;
    const started = `spawn(fun() -> group_leader(whereis(user), self()), ${FAULTS[fault]} end)`;
    return broker.ctl("eval", `${found}, {Name, _} = Id = amqqueue:get_pid(Q), ${started}.`);
  }

  test.each(Object.keys(FAULTS))("is not overflowed as a replay's target while it %s", async (fault) => {
    const v = await vhost(broker);
    await v.ch.assertQueue("work", { arguments: { ...QUORUM, "x-max-length": 20 } });
    await v.ch.assertQueue("dlq");
    await publish(v, "", "work", ids(15, "own"));
    await park(v, ids(30));
    let inflicted: Promise<string> | undefined;
    const report = await replay(
      managed(v),
      { queue: "dlq", roomTimeoutMs: 8000 },
      {
        onProgress({ waitingFor }) {
          if (waitingFor) inflicted ??= inflict(v, "work", fault as keyof typeof FAULTS);
        },
      },
    );
    await inflicted;
    expect(await drainIds(v, "work")).toEqual([...ids(15, "own"), ...ids(5)]);
    expect(report).toMatchObject({ replayed: 5, failed: 25, reasons: [{ reason: "no-room" }] });
  });

  test("is not taken for an empty DLQ while it is too busy to answer", async () => {
    const v = await vhost(broker);
    await v.ch.assertQueue("work");
    await v.ch.assertQueue("dlq", { arguments: QUORUM });
    await park(v, ids(30));
    await inflict(v, "dlq", "is too busy to answer");
    expect(await replay({ url: v.url }, { queue: "dlq" })).toMatchObject({ total: 30, replayed: 30 });
  });
});
