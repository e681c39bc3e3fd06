import { expect, test } from "vitest";
import { copyOf, type Purpose } from "../../src/message/copy.js";
import { FieldTable } from "../../src/message/field-table.js";
import { parsesDeaths } from "../../src/message/harmful-deaths.js";
import { directTo } from "../../src/message/message.js";
import { Properties } from "../../src/message/properties.js";
import { makeSendable } from "../../src/message/sendable.js";

const time = new Date(1_700_000_000_000);
const SOUND = { queue: "work", reason: "rejected", count: 1n, time, exchange: "", "routing-keys": ["work"] };

function sent(deaths: unknown, purpose: Purpose, version = "3.13.7") {
  const message = { ...directTo("dlq"), properties: Properties.empty, body: Buffer.alloc(0) };
  const copy = copyOf(message, purpose, message, FieldTable.empty.with({ "x-death": deaths }));
  const limits = { propertyBytes: 100_000, user: undefined, parsesDeaths: parsesDeaths(version) };
  const { headers } = makeSendable(copy, limits).properties;
  return {
    deaths: headers.fields.find(({ name }) => name === "x-death")?.bytes,
    removed: JSON.parse(headers.text("lazaret-removed-deaths") ?? "[]"),
  };
}

const bytesOf = (deaths: unknown) => FieldTable.empty.with({ "x-death": deaths }).fields[0].bytes;

test.each([
  { count: "1" },
  { count: 1.5 },
  { queue: 1 },
  { exchange: null },
  { reason: 1 },
  { "routing-keys": "work" },
  { "routing-keys": [1] },
  { "original-expiration": "soon" },
  { "original-expiration": 5 },
])("a death with %j is moved to a header for RabbitMQ 3.13, and only for that", (flaw) => {
  const deaths = [{ ...SOUND, ...flaw }, SOUND];
  for (const purpose of ["tail", "failure", "import"] as const) {
    expect(sent(deaths, purpose)).toMatchObject({ deaths: bytesOf([SOUND]), removed: [flaw] });
  }
  for (const version of ["3.10.8", "3.13.2", "4.2.5"]) {
    expect(sent(deaths, "import", version)).toEqual({ deaths: bytesOf(deaths), removed: [] });
  }
});

test("what does the broker no harm keeps its bytes", () => {
  const harmless = [{ ...SOUND, "original-expiration": "500" }, { ...SOUND, time: undefined, count: "1" }, "text"];
  for (const deaths of [harmless, "text"]) {
    expect(sent(deaths, "import")).toEqual({ deaths: bytesOf(deaths), removed: [] });
  }
});

test("a reason of the consumer's own stays only where the broker has delivered it", () => {
  const deaths = [{ ...SOUND, reason: "timeout" }];
  expect(sent(deaths, "tail")).toEqual({ deaths: bytesOf(deaths), removed: [] });
  expect(sent(deaths, "import")).toMatchObject({ deaths: bytesOf([]), removed: [{ reason: "timeout" }] });
});
