import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { MAX_PASTE_BYTES, readPaste } from "../../../src/message/pastes/paste.js";
import { BARE, QUOTING } from "./printers.js";
import { decode, sample, samplesIn } from "./samples.js";

const expected = JSON.parse(sample("expected.json"));
const deathsIn = (text) => decode(text).map((message) => message.deaths);
const eachLine = (text, change) => text.trimEnd().split("\n").map(change).join("\n");
const timed = (time) => decode(`{'x-death': [{'queue': 'q', 'reason': 'expired', 'time': ${time}}]}`)[0];

const AS_PASTED = {
  "as it is": (text) => text,
  "with a BOM and CRLF": (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
  "amid log text": (text) =>
    `[WARN] can't ack (retry {2 of 3\n12:00:01 [main] ERROR gave up:\n${text}\n[INFO] it's "done"]`,
  "with a time on each line": (text) => eachLine(text, (line, n) => `2026-09-21T14:15:${n + 10}.${n}Z [ERROR] ${line}`),
  "from docker compose": (text) => eachLine(text, (line) => `\x1b[36mworker-1  |\x1b[0m ${line}`),
  "from syslog": (text) => eachLine(text, (line) => `Sep 21 14:15:00 web2 app[311]: ${line}`.trimEnd()),
  "quoted in a mail": (text) => eachLine(text, (line) => `> ${line}`),
  "in a Markdown fence": (text) => `Any idea?\n\n\`\`\`text\n${text}\n\`\`\`\nThanks`,
  indented: (text) => eachLine(text, (line) => `    ${line}`),
  "without indentation": (text) => eachLine(text, (line) => line.trim()),
  "with spaces for tabs": (text) => text.replaceAll("\t", "    "),
  "with blank lines": (text) => text.replaceAll("\n", "\n\n"),
  "inside a JSON log line": (text) => JSON.stringify({ level: 50, msg: text }),
};

describe.each(Object.entries(AS_PASTED))("a sample %s", (_, change) => {
  test.each(samplesIn("").filter((name) => !/console-log|cst/.test(name)))("%s", (name) => {
    expect(deathsIn(change(sample(name)))).toEqual([expected.deaths]);
  });
});

test.each(samplesIn("printers/"))("reads what a real printer wrote: %s", (name) => {
  const time = name.includes("go-sharp-v") ? null : "2026-09-21T14:15:00.000Z";
  const death = { queue: "mail out", reason: "rejected", count: 2, exchange: "", routingKeys: ["mail.send", "cc"] };
  expect(deathsIn(sample(name))).toEqual([[{ ...death, time, originalExpiration: null }]]);
  if (!name.includes("java")) expect(String(readPaste(sample(name))[0].view.headers.id)).toBe("9007199254740993");
});

test.each([
  ["java-tostring.txt", "{", "{error=Unexpected token { in JSON, "],
  ["go-v.txt", "map[", "map[error:missing [ here "],
  ["management-ui.txt", /:\t/g, ":\n"],
])("reads %s with %s changed to %j", (name, from, to) => {
  expect(deathsIn(sample(name).replace(from, to))).toEqual([expected.deaths]);
});

describe("what a paste lacks", () => {
  test("elided values are null, with the way to print them", () => {
    const [{ deaths, notes }] = decode(sample("node-console-log-headers.txt"));
    expect(deaths).toEqual(expected.deaths.map((death) => ({ ...death, routingKeys: null, time: null })));
    expect(notes[0]).toMatch(/routing-keys, time.*console\.dir\(x, \{depth: null\}\)/);
  });

  test("elided entries leave what x-first-death and x-last-death say", () => {
    const [{ deaths, failure, notes }] = decode(sample("node-console-log-properties.txt"));
    expect(deaths).toEqual([{ ...expected.deaths[0], count: null, routingKeys: null, time: null }]);
    expect(failure.failedQueue).toBe("parcels.label");
    expect(notes.join()).toMatch(/elided.*There may be others/);
  });

  test("a message whose headers are elided is not taken for one without any", () => {
    const message = { fields: { routingKey: "k" }, properties: { headers: { a: 1 } } };
    expect(decode(inspect(message, { depth: 1 }))[0].notes[0]).toContain("lacks the headers");
  });

  test("an ambiguous zone gives no time", () => {
    const [{ deaths, notes }] = decode(sample("java-spring-cst.txt"));
    expect(deaths).toEqual(expected.deaths.map((death) => ({ ...death, time: null })));
    expect(notes[0]).toMatch(/22:15:00 CST.*ambiguous/);
  });

  test("a time without a zone is read as UTC, with a note", () => {
    expect(decode(sample("python-pika-legacy.txt"))[0].notes[0]).toContain("read as UTC");
  });

  test.each(["go-v.txt", "java-tostring.txt", "json-amqplib.txt"])("a cut line of %s spares the next", (name) => {
    const text = sample(name);
    const [cut, next] = decode(`${text.slice(0, text.indexOf("parcels.label.wait") + 9)}\nINFO next: ${text}`);
    expect(cut.notes.join()).toContain("cut off");
    expect(next.deaths).toEqual(expected.deaths);
  });

  test("a count past 2^53 is not rounded", () => {
    const [{ deaths, notes }] = decode('[{"queue":"q","reason":"expired","count":9007199254740993}]');
    expect(deaths[0].count).toBeNull();
    expect(notes[0]).toContain("9007199254740993");
  });

  test("the management UI's page, cut off in a time, gives none", () => {
    const [{ deaths, notes }] = decode(sample("management-ui.txt").replace(/00130.*/s, ""));
    expect(deaths).toEqual([expected.deaths[0], { ...expected.deaths[1], time: null }]);
    expect(notes[0]).toContain("cut off");
  });

  test("a payload shorter than its size is noted", () => {
    expect(decode(sample("management-ui.txt").replace("4471}", ""))[0].notes[0]).toContain("12 of its 17 bytes");
  });
});

test.each([
  "1790000100000",
  "'2026-09-21T16:15:00+02:00'",
  "datetime.datetime(2026, 9, 21, 9, 15, tzinfo=datetime.timezone(datetime.timedelta(days=-1, seconds=68400)))",
  "datetime.datetime(2026, 9, 21, 14, 15, tzinfo=<UTC>)",
  "time.struct_time(tm_year=2026, tm_mon=9, tm_mday=21, tm_hour=14, tm_min=15, tm_sec=0, tm_wday=0, tm_isdst=-1)",
  "Mon Sep 21 16:15:00 CEST 2026",
])("reads the time %s", (time) => {
  expect(timed(time).deaths[0].time).toBe("2026-09-21T14:15:00.000Z");
});

test.each(["'2026-02-30 10:00:00 UTC'", "'21/09/2026'", "-5"])("makes no time of %s", (time) => {
  expect(timed(time)).toMatchObject({ deaths: [{ time: null }], notes: [expect.stringContaining("not understood")] });
});

test.each([
  ["Python bytes", "{b'x-death': [{b'queue': b'caf\\xc3\\xa9', b'reason': bytearray(b'expired'), b'count': 1}]}"],
  ["Ruby symbols", '{:headers=>{:"x-death"=>[{:queue=>"caf\\xC3\\xA9", :reason=>:expired, :count=>1}]}}'],
  ["Go byte slices", "map[x-death:[map[count:1 queue:[99 97 102 195 169] reason:expired]]]"],
  [".NET bytes", '{"x-death":[{"count":1,"queue":"Y2Fmw6k=","reason":"ZXhwaXJlZA=="}]}'],
  ["a bare array", '[{"count":1,"queue":"caf\\u00e9","reason":"expired"}]'],
  ["a bare Go array", "x-death: [map[count:1 queue:café reason:expired]]"],
  ["a bare Java array", "deaths=[{reason=expired, count=1, queue=café}]"],
  ["one entry", "{ count: 1, queue: 'café', reason: 'expired' }"],
  ["a flat entry", "count: 1\nqueue: café\nreason: expired"],
  ["tables on their key's line", "Properties\theaders:\tx-death:\tcount:\t1\nqueue:\tcafé\nreason:\texpired"],
  [
    "print_r on one line",
    "Array ( [x-death] => Array ( [0] => Array ( [count] => 1 [queue] => café [reason] => expired ) ) )",
  ],
  [
    "logfmt",
    'level=error headers="{\\"x-death\\":[{\\"count\\":1,\\"queue\\":\\"café\\",\\"reason\\":\\"expired\\"}]}" n=1',
  ],
  ["a CSV cell", '1,"{""x-death"":[{""count"":1,""queue"":""café"",""reason"":""expired""}]}"'],
  ["curled quotes", "[{“count”: 1, “queue”: “café”, “reason”: “expired”}]"],
])("reads %s", (_, text) => {
  expect(deathsIn(text)).toMatchObject([[{ queue: "café", reason: "expired", count: 1 }]]);
});

describe.each(Object.entries({ ...QUOTING, ...BARE }))("without x-death, as %s", (_, print) => {
  test("reads Lazaret's own headers", () => {
    const headers = {
      "lazaret-queue": "orders",
      "lazaret-attempt": "4",
      "lazaret-error-type": "Error",
      "lazaret-error-message": "[500] no stock, sku: 7 (east)",
      "lazaret-exchange": "",
    };
    const failure = { failedQueue: "orders", attempts: 4, errorMessage: headers["lazaret-error-message"] };
    expect(decode(print(headers))).toMatchObject([{ failure: { ...failure, originalExchange: "" } }]);
  });
});

describe("whole messages", () => {
  const [message] = JSON.parse(sample("json-management-api.txt"));

  test.each(["json-management-api.txt", "management-ui.txt"])("%s gives the route, properties and body", (name) => {
    const [{ view }] = readPaste(sample(name));
    expect(view).toMatchObject({
      exchange: "parcels.dlx",
      routingKey: "parcels.label",
      properties: { deliveryMode: 2 },
    });
    expect(String(view.body)).toBe('{"parcelId":4471}');
  });

  test("amqplib's form keeps bytes and nested headers", () => {
    const [{ view }] = readPaste(sample("../deaths/rejected-once.4.2.5.json"));
    expect(view).toMatchObject({ exchange: "", routingKey: "dlq", body: null, properties: { messageId: "m" } });
    expect(view.headers).toMatchObject({ bin: Buffer.of(255, 0), n: { a: [1, "x"] }, nul: null, s: "é" });
  });

  test("a base64 payload is decoded", () => {
    const text = JSON.stringify({ ...message, payload: "/wA=", payload_encoding: "base64", payload_bytes: 2 });
    expect(readPaste(text)[0].view.body).toEqual(Buffer.of(255, 0));
  });

  test.each([
    ["an array", JSON.stringify([message, message])],
    [
      "NDJSON",
      [{ format: "x", queue: "q" }, message, { n: 1 }, message].map((line) => JSON.stringify(line)).join("\n"),
    ],
    ["log lines", `a ${sample("go-v.txt")}b ${sample("python-pika.txt")}`],
    ["pages", sample("management-ui.txt").repeat(2)],
  ])("%s gives each message", (_, text) => {
    expect(deathsIn(text)).toEqual([expected.deaths, expected.deaths]);
  });

  test("a message quoted in a payload is not a second one", () => {
    expect(decode(JSON.stringify({ ...message, payload: JSON.stringify(message) }))).toHaveLength(1);
  });

  test.each([
    JSON.stringify({ ...message, properties: [] }),
    JSON.stringify({ ...message, properties: { delivery_mode: 2 } }),
    "{ contentType: undefined, headers: undefined, deliveryMode: 2 }",
    "MessageProperties [headers={}, receivedRoutingKey=a, deliveryTag=1]",
    "Exchange\t(AMQP default)\nRouting Key\ta\nProperties\t\nPayload\n2 bytes\nEncoding: string\n{}",
  ])("one without failure headers is still a message: %s", (text) => {
    expect(decode(text)).toMatchObject([{ deaths: [], failure: { failedQueue: null } }]);
  });
});

test.each([
  "",
  "the x-death header is missing",
  "[1, 2]",
  '{"level":"info","req":{"headers":{"host":"a"}}}',
  '{"queue":"q","reason":"timeout","count":3}',
  "name: a\nheaders:\n  accept: b\n",
])("finds no message in %j", (text) => {
  expect(decode(text)).toEqual([]);
});

test("a header named __proto__ is only a header", () => {
  const [{ view }] = readPaste('{"__proto__":{"a":1},"lazaret-queue":"q"}');
  expect(Object.keys(view.headers)).toEqual(["__proto__", "lazaret-queue"]);
});

test("refuses input past its limits", () => {
  const nested = (depth) => `${'{"a":'.repeat(depth)}1${"}".repeat(depth)}`;
  expect(readPaste(nested(64))).toEqual([]);
  expect(() => readPaste(nested(65))).toThrow("more than 64 deep");
  expect(() => readPaste("x".repeat(MAX_PASTE_BYTES + 1))).toThrow("larger than 8 MiB");
});
