import { describe, expect, test } from "vitest";
import { explain } from "../../../src/message/explain.js";
import { FieldTable } from "../../../src/message/field-table.js";
import { decodePasted, examinePaste } from "../../../src/message/pastes/paste.js";
import { Properties } from "../../../src/message/properties.js";
import { compileFilter } from "../../../src/operations/filter/filter.js";
import { BARE, QUOTING } from "./printers.js";
import { sample, samplesIn } from "./samples.js";

const time = "2026-09-21T14:13:20.000Z";

function understood(text: string) {
  const { messages, warning } = examinePaste(text);
  expect(warning).toBeNull();
  return messages.map((one) => decodePasted(one));
}

const death = (queue, reason, count, exchange, key, rest = {}) => ({
  deaths: [{ queue, reason, count, exchange, routingKeys: [key], time, ...rest }],
});

const ANSWERS = {
  "commented.txt": death("tickets.print", "rejected", 2, "tickets", "ticket.sold"),
  "elixir.txt": death("mail.send", "rejected", 5, "mail", "mail.welcome"),
  "go-unsorted.txt": death("billing.wait", "expired", 3, "billing", "invoice.due", { originalExpiration: "9000" }),
  "ui-payload-line.txt": death("pets.adopt", "rejected", 2, "pets", "pet.adopted"),
  "implausible-time.txt": { notes: [expect.stringMatching(/1970.*implausible/)] },
  "java-null-message.txt": {
    failure: { errorMessage: null, errorType: "java.lang.NullPointerException", failedQueue: "badges" },
  },
  "kicks-retry-info.txt": { dialect: "kicks", failure: { errorMessage: "timeout", attempts: 4, failedAt: time } },
  "masstransit-part.txt": {
    dialect: "masstransit",
    failure: {
      errorType: "System.TimeoutException",
      errorMessage: "The warehouse did not answer in 5 s",
      attempts: 5,
      failedQueue: null,
    },
  },
  "name-equals-value.txt": {
    dialect: "nservicebus",
    failure: {
      errorType: "System.IO.IOException",
      errorMessage: "The share is offline.",
      failedQueue: "Reports",
      failedAt: time,
    },
  },
  "rabbitmqadmin-long.txt": {
    dialect: "masstransit",
    failure: { errorType: "System.TimeoutException", errorMessage: "No free packer", failedQueue: "pack-order" },
  },
};

describe.each([
  ["as it is", (text) => text],
  ["with a BOM and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
  ["indented in a fence", (text) => `\`\`\`\n${text.replace(/^/gm, "  ")}\n\`\`\`\n`],
])("%s", (_, change) => {
  test.each(Object.entries(ANSWERS))("%s has its right answer", (name, answer) => {
    expect(understood(change(sample(`reported/${name}`)))).toMatchObject([answer]);
  });
});

test.each(["table", "long"])("reads rabbitmqadmin's %s format", (format) => {
  const errorStack = "Error: no stock\n    at pack (a.js:1:2)";
  expect(understood(sample(`rabbitmqadmin/${format}.txt`))).toMatchObject([
    {
      deaths: [],
      failure: {
        failedQueue: "orders",
        originalExchange: "",
        attempts: 4,
        errorMessage: "no stock | east",
        errorStack,
      },
    },
    { deaths: [{ queue: "mail", count: 2, routingKeys: ["k"] }], failure: { failedQueue: "mail" } },
  ]);
});

test("headers that rabbitmqadmin hid are not taken for none", () => {
  const [message] = understood(sample("rabbitmqadmin/table-default-depth.txt"));
  expect(message.notes[0]).toContain("--depth");
  expect(explain(message).summary).not.toContain("never failed");
});

test.each([
  '[{"x-death", :array, [table: [{"queue", :longstr, "a"}, {"routing-keys", :array, [longstr: "k", longstr: "l"]}], table: [{"queue", :longstr, "b"}]]}]',
  '[{<<"x-death">>,array,[{table,[{<<"queue">>,longstr,<<"a">>},{<<"routing-keys">>,array,[{longstr,<<"k">>},{longstr,<<"l">>}]}]},{table,[{<<"queue">>,longstr,<<"b">>}]}]}]',
  '%{"x-death" => [%{"queue" => "a", "routing-keys" => ["k", "l"]}, %{"queue" => "b"}]}',
  '[ // newest first\n{ /* ours */ count: 1 # once\n, queue: "a", "routing-keys": ["k", "l"] // two\n}, {queue: "b"}]',
  "map[x-death:[map[routing-keys:[k l] queue:a count:1] map[reason:expired queue:b count:1]] app:x]",
])("reads both deaths of %s", (text) => {
  expect(understood(text)).toMatchObject([{ deaths: [{ queue: "a", routingKeys: ["k", "l"] }, { queue: "b" }] }]);
});

test.each([
  ["MT-Fault-Message: no", "masstransit", { errorMessage: "no" }],
  ['NServiceBus.ExceptionInfo.Message = "no"', "nservicebus", { errorMessage: "no" }],
  ["rbs2-source-queue: q", "rebus", { failedQueue: "q", errorStack: null }],
  ["exception-type: E\nexception-message: no", "wolverine", { errorType: "E" }],
  ["topic_poisoned: t", "watermill", { errorMessage: null }],
  ["x-last-error: no\nx-first-failure-timestamp: 1", "amqp-contract", { errorMessage: "no" }],
  ["rascal: { originalQueue: 'q', recovery: {}, error: { message: 'no' } }", "rascal", { errorMessage: "no" }],
])("reads the part %j", (text, dialect, failure) => {
  expect(understood(text)).toMatchObject([{ dialect, failure }]);
});

describe("marks of a failure", () => {
  const unknown = '{"routing_key":"k","headers":{"x-death":"(count 67) (routing-keys (k))"}}';

  test.each([unknown, "<x-death><count>67</count></x-death>", '{"routing_key":"k","headers":{"x-last-error":"no"}}'])(
    "are refused where none is understood: %s",
    (text) => expect(() => examinePaste(text)).toThrow(/marks of a failure \(x-.*not understood/),
  );

  test("give a warning beside a message that is understood", () => {
    const { messages, warning } = examinePaste(`${sample("go-v.txt")}\n${unknown}`);
    expect(warning).toContain("not understood");
    expect(messages.map((one) => explain(decodePasted(one)).summary)).toEqual([
      expect.stringContaining("rejected"),
      expect.stringContaining("does not say how it failed"),
    ]);
  });

  test("are not seen in a body", () => {
    const [message] = understood('{"routing_key":"k","properties":{},"payload":"x-death: 1"}');
    expect(explain(message).summary).toContain("never failed");
  });

  test("are all accounted for in the samples that can be read", () => {
    const names = [...samplesIn(""), ...samplesIn("printers/")];
    expect(names.filter((name) => examinePaste(sample(name)).warning !== null)).toEqual([]);
  });
});

test.each([
  "reported/elixir.txt",
  "reported/commented.txt",
  "reported/rabbitmqadmin-long.txt",
  "rabbitmqadmin/table.txt",
])("%s, cut off after a mark, is never said not to have failed", (name) => {
  const text = sample(name);
  for (let length = text.search(/x-death|MT-Fault|lazaret-/) + 24; length < text.length; length += 7) {
    let outcome: string;
    try {
      outcome = examinePaste(text.slice(0, length))
        .messages.map((one) => explain(decodePasted(one)).summary)
        .join();
    } catch (error) {
      expect(error.code).toBe("INVALID_INPUT");
      continue;
    }
    expect(outcome, `at ${length}`).not.toContain("never failed");
  }
});

test.each(
  [...samplesIn("../dialects/", ".json"), ...samplesIn("../deaths/", ".json"), "../export/v1.ndjson"].filter(
    (name) => !name.includes("expected"),
  ),
)("%s has no mark that is not understood", (name) => expect(understood(sample(name))).not.toEqual([]));

test.each(Object.entries({ ...QUOTING, ...BARE }))("no framework's headers give a warning as %s", (_, print) => {
  for (const name of ["spring-amqp", "masstransit-error", "nservicebus", "rebus", "wolverine", "watermill"]) {
    const { headers } = JSON.parse(sample(`../dialects/${name}.json`))[0].properties;
    expect(understood(print(headers))).toHaveLength(1);
  }
});

test("since warns of a time that cannot be true, and not of an old one", async () => {
  const filter = await compileFilter({ since: "1h" }, { queue: "dlq" });
  const selected = [1_790_000, 1_790_000_000_000_000, Date.now() - 7_200_000, Date.now()].map((ms) => {
    const headers = FieldTable.empty.with({ "x-death": [{ queue: "q", reason: "rejected", time: new Date(ms) }] });
    const letter = { exchange: "", routingKey: "q", properties: Properties.empty.with({ headers }), body: Buffer.of() };
    return filter.match(letter) !== undefined;
  });
  expect(selected).toEqual([false, false, false, true]);
  expect(filter.conclude(true)).toEqual([expect.stringContaining("cannot be true: 2")]);
});
