import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { built, startNode } from "../support/child.js";
import { client } from "../support/client.js";
import { newDatabase, query } from "../support/postgres.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

test("the idempotent handler credits a payment once, and a failed attempt leaves no key behind", async () => {
  const [v, url] = await Promise.all([vhost(), newDatabase()]);
  const example = built("../examples/idempotent-handler.mjs");
  cpSync(join(import.meta.dirname, "../../examples/idempotent-handler.mjs"), example);
  const script = `
    import pg from "pg";
    import { connect } from "lazaret";
    import { creditAccount, inTransaction, payments, TABLES } from ${JSON.stringify(example)};
    const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
    await pool.query(TABLES);
    await pool.query("INSERT INTO accounts VALUES ('a', 0)");
    const client = await connect(process.env.AMQP_URL);
    const queue = { ...payments, retry: { delays: [] } };
    const consumer = await client.consume(queue, creditAccount, { middleware: [inTransaction(pool)] });
    setInterval(() => console.log("handled", consumer.stats().handled, "parked", consumer.stats().parked), 20);`;
  const env = { AMQP_URL: v.url, DATABASE_URL: url };
  const service = startNode(["--input-type=module", "-e", script], { cwd: built(".."), env });
  await until(() => service.stdout || service.stderr);
  expect(service.stderr).toBe("");

  const c = await client(v.url);
  const pay = (paymentId: string, account: string, cents: number) =>
    c.publish({ routingKey: "payments", body: { paymentId, account, cents } });
  await Promise.all([...Array.from({ length: 8 }, () => pay("p1", "a", 100)), pay("p2", "a", 5), pay("p3", "b", 7)]);
  await until(() => service.stdout.includes("handled 9 parked 1"));
  await query(url, "INSERT INTO accounts VALUES ('b', 0)");
  await pay("p3", "b", 7);
  await until(() => service.stdout.includes("handled 10 parked 1"));
  expect(await query(url, "SELECT id, cents::int FROM accounts ORDER BY id")).toEqual([
    { id: "a", cents: 105 },
    { id: "b", cents: 7 },
  ]);
});
