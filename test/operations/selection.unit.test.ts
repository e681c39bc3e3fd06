import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Examined } from "../../src/message/examined.js";
import { FieldTable } from "../../src/message/field-table.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { fold } from "../../src/message/group.js";
import { Properties } from "../../src/message/properties.js";
import { show } from "../../src/message/shown.js";
import { compileFilter, type Selection } from "../../src/operations/filter/filter.js";

function letter(id: string, body: string | Buffer, headers: Record<string, unknown> = {}) {
  const properties = Properties.empty.with({ messageId: id, headers: FieldTable.empty.with(headers) });
  return { exchange: "", routingKey: "dlq", properties, body: Buffer.from(body) };
}

const parked = (type: string, message: string, at: string) => ({
  ...{ "lazaret-queue": "orders", "lazaret-error-type": type, "lazaret-error-message": message },
  ...{ "lazaret-failed-at": at, "lazaret-attempt": "4" },
});
const letters = [
  letter("a", '{"id":9007199254740993,"total":10.5,"name":"Caf\\u00e9","constructor":1}', {
    ...parked("Timeout", "order 17 timed out", "2026-01-01T00:00:00.000Z"),
    tenant: 9007199254740993n,
  }),
  letter("b", gzipSync('{"id":9007199254740992,"total":200,"items":[{"sku":"X-1"}]}'), {
    ...parked("Timeout", "order 9912 timed out", "2026-03-01T00:00:00.000Z"),
    tenant: 7,
  }),
  letter("c", `${"a".repeat(5000)}!`),
  letter("d", Buffer.of(0xff, 0, 1)),
];

async function select(options: Selection) {
  const filter = await compileFilter(options, { queue: "dlq" });
  const ids = letters.filter((each) => filter.match(each)).map(({ properties }) => properties.get("messageId"));
  filter.conclude(true);
  return { ids: ids.join(""), undecided: filter.undecided };
}

test.each([
  [{ where: "body.id == 9007199254740993" }, "a", 2],
  [{ where: "headers.tenant == 9007199254740992" }, "", 2],
  [{ where: "headers.tenant == 9007199254740993" }, "a", 2],
  [{ where: "body.total > 10" }, "ab", 2],
  [{ where: "body.total == 200.0" }, "b", 2],
  [{ where: 'body.items.exists(item, item.sku == "X-1")' }, "b", 3],
  [{ where: '"tenant" in headers && failure.attempts >= 4' }, "ab", 0],
  [{ where: "has(headers.absent)" }, "", 0],
  [{ where: "failure.errorType == null" }, "cd", 0],
  [{ where: 'properties.messageId in ["b", "d"]' }, "bd", 0],
  [{ where: '(failure.errorMessage).matches("(?i)^ORDER \\\\d{4} ")' }, "b", 2],
  [{ where: 'body.matches("^(a+)+$")' }, "", 3],
  [{ search: "CAFÉ" }, "a", 0],
  [{ search: "x-1" }, "b", 0],
  [{ search: "order 17" }, "a", 0],
  [{ search: "tenant" }, "", 0],
  [{ since: "2026-02-01" }, "b", 2],
  [{ since: "2026-03-01 01:00+01:00" }, "b", 2],
  [{ since: "36500d", search: "timed", where: "body.total < 11" }, "a", 2],
])("%j selects %j", async (options, ids, undecided) => {
  expect(await select(options)).toEqual({ ids, undecided });
});

test("a group's id selects its messages, and is the same in every run", async () => {
  const { id, pattern } = new Examined(letters[0], "dlq", NO_FORMATS).group;
  expect(pattern).toBe("order # timed out");
  expect(id).toMatchInlineSnapshot(`"518daebd"`);
  expect((await select({ group: [id.toUpperCase()] })).ids).toBe("ab");
});

test.each([
  [{ where: 'failure.errorTyp == "Timeout"' }, /errorTyp.*failure has: errorType/s],
  [{ where: 'properties.message_id == "a"' }, /message_id.*messageId/s],
  [{ where: "bodi.total > 1" }, /Unknown variable: bodi/],
  [{ where: "body.total = 1" }, /Unexpected character/],
  [{ where: "body.totl > 1" }, /None of the 4 messages has body.totl/],
  [{ where: 'failure.attempts == 4 && headers["Tenant"] == 7' }, /has headers.Tenant/],
  [{ where: "body.total" }, /applies to none/],
  [{ where: '"text"' }, /gives a string/],
  [{ where: "" }, /not valid/],
  [{ where: 'body.matches("(?=a)")' }, /RE2/],
  [{ where: "body.matches(body)" }, /pattern in quotes/],
  [{ where: "body.all(a, a.all(b, b.all(c, true)))" }, /nests more than 2/],
  [{ where: `${"(".repeat(1000)}true${")".repeat(1000)}` }, /not valid/],
  [{ where: "true || ".repeat(1000) }, /longer than 4000/],
  [{ group: ["Timeout"] }, /no group id/],
  [{ group: ["00000000"] }, /None of the 4 messages is in group/],
  [{ search: "" }, /empty/],
  [{ since: "30" }, /no unit/],
  [{ since: "yesterday" }, /must be a duration/],
  [{ since: "2026-02-30" }, /must be a duration/],
])("a typo is an error: %#", async (options, cause) => {
  await expect(select(options)).rejects.toMatchObject({ code: "INVALID_INPUT", message: expect.stringMatching(cause) });
});

test.each([
  ["Order 7f3a0c1e-9b2d-4c55-8e1f-0a1b2c3d4e5f not found", "Order # not found"],
  ["balance -12.50 is below 1,000.00", "balance # is below #"],
  ["connect ECONNREFUSED 10.0.3.7:5432", "connect ECONNREFUSED #"],
  ["No such customer: 'cus_AbCdEfGhIjKlMn' (ann@example.com)", "No such customer: '#' (#)"],
  ["GET /orders/991/items failed at 2026-01-02T03:04:05.678Z after 30ms", "GET /orders/#/items failed at # after #"],
  ["missing ids [1, 2, 3] in deadbeefcafe", "missing ids [#] in #"],
  ["Cannot read properties of undefined (reading 'total')", "Cannot read properties of undefined (reading 'total')"],
])("%s is folded", (text, folded) => {
  expect(fold(text)).toBe(folded);
});

test("a gzip bomb and a deeply nested body are shown as what they are", () => {
  const bomb = gzipSync(Buffer.alloc(64 * 2 ** 20, "a"));
  expect(show(new Examined(letter("a", bomb), null, NO_FORMATS), 30).body).toMatchObject({
    kind: "binary",
    gzip: false,
    cut: true,
  });
  expect(show(new Examined(letter("a", "[".repeat(1e6)), null, NO_FORMATS), 30).body).toMatchObject({
    kind: "text",
    cut: true,
  });
});
