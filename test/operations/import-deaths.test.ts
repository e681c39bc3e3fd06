import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { encodeLine } from "../../src/message/export/line.js";
import { FieldTable } from "../../src/message/field-table.js";
import { parsesDeaths } from "../../src/message/harmful-deaths.js";
import { directTo } from "../../src/message/message.js";
import { Properties } from "../../src/message/properties.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { vhost } from "../support/vhost.js";
import { ids, idsOf } from "./fixtures.js";

const time = new Date(1_700_000_000_000);
const SOUND = { queue: "work", reason: "rejected", count: 1, time, exchange: "", "routing-keys": ["work"] };

// RabbitMQ 3.10 and 4 deliver all of these, so an export can hold them.
test.each([
  ["read", [{ count: "1" }, { count: 1.5 }, { queue: 1 }, { exchange: null }, { "routing-keys": "work" }]],
  ["published to", [{ reason: "card declined" }, { reason: 1 }, { "original-expiration": 5 }]],
])("an import goes through where its x-death would stop RabbitMQ 3.13's queue from being %s", async (_, flaws) => {
  const v = await vhost();
  await v.ch.assertQueue("dlq");
  const all = ids(flaws.length);
  const lines = flaws.map((flaw, index) => {
    const headers = FieldTable.empty.with({ "x-death": [{ ...SOUND, ...flaw }, SOUND] });
    const properties = Properties.empty.with({ messageId: all[index], headers });
    const message = { ...directTo("dlq"), properties, body: Buffer.from("body") };
    const position = { id: "export", at: time.toISOString(), number: index + 1, last: index === flaws.length - 1 };
    return `${encodeLine({ vhost: v.name, queue: "dlq", message, position })}\n`;
  });
  const file = join(tempFolder(), "export.ndjson");
  writeFileSync(file, lines.join(""));

  expect(await cli(["import", file, "--yes", "--json"], v)).toMatchObject({ code: 0, json: { imported: all.length } });
  const arrived = await v.drain("dlq");
  expect(idsOf(arrived)).toEqual(all);
  arrived.forEach(({ properties: { headers } }, index) => {
    const removed = JSON.parse(headers["lazaret-removed-deaths"] ?? "[]");
    expect(removed).toHaveLength(parsesDeaths(v.version) ? 1 : 0);
    expect([...removed, ...headers["x-death"]]).toMatchObject([flaws[index], { queue: "work", count: 1 }]);
  });
});
