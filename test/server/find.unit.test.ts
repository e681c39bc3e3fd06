import { expect, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import { newDatabase } from "../support/postgres.js";
import { parked, wire } from "./letters.js";
import { service } from "./service.js";

test("a search goes through every queue of the service's vhosts, and a viewer's only through masked copies", async () => {
  const db = await newDatabase();
  const archive = await openArchive(db);
  for (const [vhost, queue] of [
    ["shop", "a.dlq"],
    ["shop", "b.dlq"],
    ["other", "c.dlq"],
  ]) {
    const letters = [4711, 1, 4711].map((order, n) =>
      wire({ order, email: "ann@example.com" }, parked(), { messageId: `${queue}-${n}` }),
    );
    await storeLetters(
      archive,
      newDeliveryRun({ vhost, queue }),
      letters.map((letter) => ({ ...letter, redelivered: false })),
    );
  }
  await archive.close();
  const { operator, viewer } = await service({ db, masks: { fields: ["email"] }, vhosts: [{ watch: ["mail.dlq"] }] });

  const found: string[] = [];
  let cursor = null;
  do {
    const page = await viewer.get("/api/find", { search: '"order":4711', limit: 1, ...(cursor && { cursor }) });
    expect(page).toMatchObject({ total: 6, queues: 2 });
    expect(page.notSearched).toContainEqual({ vhost: "shop", queue: "mail.dlq", inBroker: null });
    found.push(...page.messages.map(({ messageId }) => messageId));
    cursor = page.cursor;
  } while (cursor);
  expect(found).toEqual(["a.dlq-2", "a.dlq-0", "b.dlq-2", "b.dlq-0"]);
  expect((await operator.get("/api/find", { search: "ann@" })).messages).toHaveLength(6);
  expect((await viewer.get("/api/find", { search: "ann@" })).messages).toEqual([]);
  expect((await viewer.call("GET", "/api/find?search=x&cursor=x")).status).toBe(400);
  const { values } = await viewer.get("/api/values", { queue: "a.dlq", groupBy: "body.email" });
  expect(values).toMatchObject([{ value: "[masked]", count: 3 }]);
});

test("each value's filter selects as many messages as were counted", async () => {
  const statuses = [503, 503, "503", 1.5, true, 'a"\\\n', null, undefined];
  const { operator } = await service({ letters: statuses.map((status, n) => wire({ status, n })) });
  const queue = "orders.dlq";
  const { values } = await operator.get("/api/values", { queue, groupBy: "body.status" });
  expect(values).toHaveLength(6);
  expect(values).toContainEqual({ id: "none", value: null, where: null, count: 2 });
  for (const { where, count } of values.filter(({ value }) => value !== null)) {
    expect((await operator.get("/api/count", { queue, where })).selected, where).toBe(count);
  }
  const { json } = await operator.call("GET", `/api/values?queue=${queue}&groupBy=bdy.status`);
  expect(json.error).toMatchObject({ field: "groupBy", message: expect.stringContaining("to group by is not valid") });
});

test("a Dramatiq message is shown with the id in its body", async () => {
  const body = { queue_name: "thumbs", actor_name: "make_thumb", options: {}, message_id: "7c1e" };
  const { operator } = await service({ letters: [wire(body, {})] });
  expect((await operator.get("/api/find", { search: "thumb" })).messages).toMatchObject([{ messageId: "7c1e" }]);
});
