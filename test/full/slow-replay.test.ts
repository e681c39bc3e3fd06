import { expect, test } from "vitest";
import { publish } from "../operations/fixtures.js";
import { ownBroker } from "../support/broker.js";
import { cli } from "../support/cli.js";
import { ids } from "../support/client.js";
import { vhost } from "../support/vhost.js";

test("a slow replay, with messages that it leaves behind, outlasts the consumer timeout", async () => {
  const broker = await ownBroker({
    config: ["consumer_timeout = 3000"],
    advancedConfig: "[{rabbit, [{channel_tick_interval, 300}]}].",
  });
  // With priorities, the copies of those that it leaves come round again ahead of the rest.
  // Only two have one: after a long run of messages that it leaves, it reads further ahead than this timeout allows.
  for (const [type, priority] of [["classic"], ["quorum"], ["classic", 9], ["quorum", 9]]) {
    const v = await vhost(broker);
    await v.ch.assertQueue("dlq", {
      arguments: { "x-queue-type": type, ...(priority && type === "classic" && { "x-max-priority": 9 }) },
    });
    await v.ch.assertQueue("q");
    for (const id of ids(40))
      await publish(v, "", "dlq", [id], { priority: id === "2" || id === "4" ? priority : undefined });
    const where = "int(properties.messageId) % 2 == 1";
    const { code, json } = await cli(
      ["replay", "dlq", "--to", "queue:q", "--where", where, "--rate", "2", "--yes", "--json"],
      v,
    );
    expect({ code, ...json }).toMatchObject({ code: 0, selected: 20, replayed: 20, stopped: null });
    const found = [...(await v.drain("dlq")), ...(await v.drain("q"))].map(({ properties }) => properties.messageId);
    expect(found.sort()).toEqual(ids(40).sort());
  }
});
