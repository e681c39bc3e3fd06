// Delivery is at least once, so a handler can see a message twice, even at the same moment in two processes.
// Checking first and acting afterwards leaves a gap. Write the effect and its key in one transaction instead.
//
//   const pool = new pg.Pool({ connectionString: process.env.DATABASE_URL });
//   await pool.query(TABLES);
//   await client.consume(payments, creditAccount, { middleware: [inTransaction(pool)] });
import { AsyncLocalStorage } from "node:async_hooks";
import { defineQueue } from "lazaret";
import { z } from "zod";

export const TABLES = `
  CREATE TABLE IF NOT EXISTS payments (id text PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS accounts (id text PRIMARY KEY, cents bigint NOT NULL)`;

export const payments = defineQueue({
  name: "payments",
  schema: z.object({ paymentId: z.string().min(1), account: z.string(), cents: z.int().positive() }),
});

const transaction = new AsyncLocalStorage();

/** Middleware that commits when the handler returns, and rolls back when it throws. The ack follows the commit. */
export function inTransaction(pool) {
  return async (_message, { signal }, next) => {
    const db = await pool.connect();
    // A lost connection fails the next query. Without a listener it would also end the process.
    let broken;
    const markBroken = (error) => {
      broken = error;
    };
    db.on("error", markBroken);
    try {
      await db.query("BEGIN ISOLATION LEVEL READ COMMITTED");
      await transaction.run(db, next);
      signal.throwIfAborted();
      await db.query("COMMIT");
    } catch (error) {
      await db.query("ROLLBACK").catch(markBroken);
      throw error;
    } finally {
      db.off("error", markBroken);
      db.release(broken);
    }
  };
}

/** Credits each payment once, however often it arrives. */
export async function creditAccount({ body }) {
  const db = transaction.getStore();
  // The business's own key also catches a payment that was published twice, under two message ids.
  // A second transaction with the same key waits here until the first has ended.
  const inserted = await db.query("INSERT INTO payments VALUES ($1) ON CONFLICT DO NOTHING", [body.paymentId]);
  if (inserted.rowCount === 0) return;
  const updated = await db.query("UPDATE accounts SET cents = cents + $2 WHERE id = $1", [body.account, body.cents]);
  if (updated.rowCount === 0) throw new Error(`The account ${body.account} does not exist yet.`);
}
