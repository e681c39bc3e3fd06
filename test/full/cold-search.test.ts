import { afterAll, beforeAll, expect, test } from "vitest";
import { UNMASKED } from "../../src/auth/caller.js";
import { searchStore } from "../../src/cold-storage/search.js";
import { MAPPINGS } from "../../src/cold-storage/search-document.js";
import { letters, message, numbered, opened, store } from "../archive/support.js";
import { add, NEVER, ship } from "../cold/support.js";
import { parked, wire } from "../server/letters.js";
import { service } from "../server/service.js";
import { type OpenSearch, startOpenSearch } from "../support/opensearch.js";
import { until } from "../support/until.js";

let search: OpenSearch;
beforeAll(async () => {
  search = await startOpenSearch({ "http.max_content_length": "1mb" });
});
afterAll(() => search?.close());

const storeOf = (index: string) => searchStore({ url: search.url, index }, { rules: null, examine: UNMASKED.examine });
const idsIn = async (index: string, query?: unknown) =>
  (await search.find(index, query)).map(({ _source }) => _source.messageId).sort();

test("no header or body adds a field or gets a letter refused, and sending again adds no document", async () => {
  const archive = await opened();
  const values = [7, "text", { nested: { a: 1 } }, [1, "a"], true, Buffer.of(255, 0), "2024-01-01", null];
  const varied = numbered(1200).map((id, n) =>
    message(id, { headers: { [`h${n}`]: n, same: values[n % values.length], "a.b": 1, a: 2, _id: "x", "": 1 } }),
  );
  const odd = [
    message("term", { headers: { big: "x".repeat(60_000) }, body: "y".repeat(300_000) }),
    message("many", { headers: Object.fromEntries(numbered(3000).map((name) => [name, name])) }),
    message("lines", { body: '\n{"delete":{"_id":"1"}}\n\0\u2028' }),
    message("future", { headers: { "lazaret-failed-at": "+275760-09-13T00:00:00.000Z", "lazaret-attempt": "1e99" } }),
    message("past", { headers: { "lazaret-failed-at": "-271821-04-20T00:00:00.000Z" } }),
    { ...message("binary"), body: Buffer.of(0xff, 0xfe, 0) },
  ];
  await store(archive, [...varied, ...odd]);
  const outcomes = await storeOf("shapes").send(await letters(archive), NEVER);
  expect(outcomes.filter(({ result }) => result !== "held")).toEqual([]);
  await ship(archive, storeOf("shapes")).shipped(1206);

  expect(await search.find("shapes")).toHaveLength(1206);
  const { mappings } = (await search.call("GET", "shapes/_mapping")).shapes;
  expect(mappings).toEqual({ dynamic: "false", properties: MAPPINGS.properties });
  expect(await idsIn("shapes", { term: { "headers.keyword": "h42=42" } })).toEqual(["m42"]);
  expect(await idsIn("shapes", { term: { truncated: true } })).toEqual(["many", "term"]);
});

test("the service indexes masked copies, and indexes them again when a mask is added", async () => {
  const headers = parked("no account for ann@example.com", { authorization: "Bearer s3cr3t-token" });
  const coldStorage = { search: { url: search.url, index: "masked", interval: "100ms" } };
  const letter = wire({ email: "ann@example.com", item: "teapot" }, headers, { messageId: "m" });
  const indexed = async () => JSON.stringify(await search.find("masked"));
  const first = await service({ letters: [letter], coldStorage, masks: { headers: ["authorization"] } });
  await until(async () => (await indexed()).includes("ann@example.com"));
  expect(await indexed()).not.toContain("s3cr3t");
  await first.close();

  await service({ db: first.db, coldStorage, masks: { headers: ["authorization"], fields: ["email"] } });
  await until(async () => !(await indexed()).includes("ann@example.com"));
  expect(await search.find("masked", { match: { body: "teapot" } })).toMatchObject([
    { _source: { errorType: "TypeError", errorMessage: "no account for [masked]", queue: "orders.dlq" } },
  ]);
});

test("a request over the cluster's limit is split", async () => {
  const archive = await opened();
  const ids = numbered(60);
  const large = ids.map((id) => message(id, { body: "word ".repeat(20_000) }));
  await store(archive, large);
  const shipper = ship(archive, storeOf("large"));
  await shipper.shipped(60);
  expect(await idsIn("large")).toEqual(ids.sort());
});

test("a document that the index refuses holds up no other, and goes in once the index takes it", async () => {
  const archive = await opened();
  await search.call("PUT", "strict", { mappings: { properties: { messageId: { type: "long" } } } });
  await add(archive, ["1", "no number", "3"]);
  const first = ship(archive, storeOf("strict"));
  await first.shipped(2);
  expect(first.refused).toEqual(["2"]);
  expect(await idsIn("strict")).toEqual(["1", "3"]);
  await first.stop();

  await search.call("DELETE", "strict");
  await ship(archive, storeOf("strict")).shipped(1);
  expect(await idsIn("strict")).toEqual(["no number"]);
});

test.each([
  ["blocked", ["PUT", "_settings", { "blocks.write": true }], ["PUT", "_settings", { "blocks.write": false }]],
  ["closed", ["POST", "_close"], ["POST", "_open"]],
] as const)("letters wait while the index is %s", async (index, shut, open) => {
  const archive = await opened();
  await search.call("PUT", index, { mappings: MAPPINGS });
  await search.call(shut[0], `${index}/${shut[1]}`, shut[2]);
  await add(archive, ["a", "b"]);
  const shipper = ship(archive, storeOf(index));
  expect(await shipper.problem()).toMatch(/cluster_block_exception|index_closed_exception/);
  await search.call(open[0], `${index}/${open[1]}`, open[2]);
  await shipper.shipped(2);
  expect(await idsIn(index)).toEqual(["a", "b"]);
});

test("after the node is killed in mid-flow, every letter is indexed once", async () => {
  const archive = await opened();
  const [before, during] = [numbered(5000, "before"), numbered(1000, "during")];
  await add(archive, before);
  const shipper = ship(archive, storeOf("outage"));
  await until(() => shipper.status().shipped > 0);
  await search.kill();
  await add(archive, during);
  expect(await shipper.problem()).toMatch(/Cannot reach index "outage"/);
  expect(shipper.status().shipped).toBeLessThan(before.length);
  await search.restart();
  await shipper.shipped(6000);
  expect(await idsIn("outage")).toEqual([...before, ...during].sort());
});
