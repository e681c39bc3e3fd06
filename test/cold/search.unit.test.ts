import type { ServerResponse } from "node:http";
import { expect, test } from "vitest";
import { applyRetention } from "../../src/archive/retention.js";
import { UNMASKED } from "../../src/auth/caller.js";
import { outcomesIn, searchStore } from "../../src/cold-storage/search.js";
import { MAPPINGS } from "../../src/cold-storage/search-document.js";
import { letters, message, messageIds, numbered, opened, store } from "../archive/support.js";
import { add, NEVER, type Received, receiver, ship } from "./support.js";

const storeAt = (url: string, login = {}) =>
  searchStore({ url, index: "dead", ...login }, { rules: null, examine: UNMASKED.examine });

function documentsIn({ body }: Received) {
  const lines = body.toString().split("\n").slice(0, -1);
  const parsed = lines.map((line) => JSON.parse(line));
  return parsed.flatMap((action, at) => (at % 2 ? [] : [{ _id: action.index._id, source: parsed[at + 1] }]));
}

/** An index that exists, and gives each document the status for its message id. */
function index(statusOf: (messageId: string) => number = () => 201) {
  return receiver((request, response) => {
    const items = documentsIn(request).map(({ _id, source }) => ({
      index: { _id, status: statusOf(source.messageId) },
    }));
    response.end(JSON.stringify({ items }));
  });
}

test.each([
  [200, undefined, "held"],
  [201, undefined, "held"],
  [400, "mapper_parsing_exception", "refused"],
  [400, "index_closed_exception", "later"],
  [403, "cluster_block_exception", "later"],
  [429, "rejected_execution_exception", "later"],
  [503, "unavailable_shards_exception", "later"],
])("an item with %i %s is %s", (status, type, result) => {
  const error = type && { type, reason: "it quotes ann@example.com" };
  const outcomes = outcomesIn(JSON.stringify({ items: [{ index: { _id: "d", status, error } }] }), [
    { id: "1", documentId: "d" },
  ]);
  expect(outcomes).toMatchObject([{ id: "1", result }]);
  expect(JSON.stringify(outcomes)).not.toContain("ann@");
});

test.each(["<html>", "{}", '{"items":[]}', '{"items":[{"index":{"_id":"other","status":201}}]}'])(
  "the answer %s confirms nothing",
  (text) => expect(outcomesIn(text, [{ id: "1", documentId: "d" }])).toBeUndefined(),
);

test("of one bulk request, only the items that were put off are sent again, under the same id", async () => {
  const statuses: Record<string, number[]> = { good: [201], busy: [429, 429, 201], bad: [400] };
  const [archive, server] = [await opened(), await index((id) => statuses[id]?.shift() ?? 500)];
  await add(archive, ["good", "busy", "bad"]);
  const shipper = ship(archive, storeAt(server.url));
  await shipper.shipped(2);
  const sent = server.requests.flatMap(documentsIn);
  expect(sent.map(({ source }) => source.messageId)).toEqual(["good", "busy", "bad", "busy", "busy"]);
  expect(new Set(sent.map(({ _id }) => _id)).size).toBe(3);
  expect(shipper.status().lag).toMatchObject({ refused: 1 });
  await applyRetention(archive, { openMs: 0, copiedTo: [storeAt(server.url)] });
  expect(await messageIds(archive)).toEqual(["bad"]);
});

test("a request stays under 5 MiB, and a document has only the mapping's fields", async () => {
  const [archive, server] = [await opened(), await index()];
  const large = numbered(45).map((id) => message(id, { headers: { [id]: { a: 1 } }, body: "x".repeat(140_000) }));
  await store(archive, large);
  await storeAt(server.url).send(await letters(archive), NEVER);
  expect(Math.max(...server.requests.map(({ body }) => body.length))).toBeLessThan(5 * 2 ** 20);
  const sent = server.requests.flatMap(documentsIn);
  expect(sent.map(({ source }) => source.messageId)).toEqual(numbered(45));
  expect(Object.keys(sent[0]?.source).sort()).toEqual(Object.keys(MAPPINGS.properties).sort());
  expect(sent[0]?.source).toMatchObject({ truncated: true, bodyBytes: 140_000 });
  expect(sent[0]?.source.headers).toContain('m0={"a":1}');
});

test.each([
  [{ username: "ann", password: "hunter2" }, `Basic ${btoa("ann:hunter2")}`],
  [{ apiKey: "hunter2" }, "ApiKey hunter2"],
])("the login %j is sent, and is not in the error", async (login, authorization) => {
  const deny = ({ method, headers }: Received, response: ServerResponse) => {
    const error = { type: "security_exception", reason: `hunter2 ${headers.authorization}` };
    response.writeHead(method === "HEAD" ? 200 : 401).end(JSON.stringify({ error }));
  };
  const [archive, server] = [await opened(), await receiver(deny)];
  await add(archive, ["m"]);
  const problem = await ship(archive, storeAt(server.url, login)).problem();
  expect(problem).toMatch(/^HTTP 401 \(security_exception\) from index "dead"/);
  expect(problem).not.toMatch(/hunter2|Basic/);
  expect(server.requests[0]?.headers.authorization).toBe(authorization);
});
