import { onTestFinished } from "vitest";
import { type Archive, openArchive } from "../../src/archive/database.js";
import { newDeliveryRun, storeLetters } from "../../src/archive/ingest/ingest.js";
import type { LetterState, Place } from "../../src/archive/letter.js";
import { letterIds } from "../../src/archive/pages.js";
import { readLetters } from "../../src/archive/read.js";
import { FieldTable } from "../../src/message/field-table.js";
import { Properties } from "../../src/message/properties.js";
import { newDatabase } from "../support/postgres.js";
import type { Vhost } from "../support/vhost.js";

export const PLACE = { vhost: "/", queue: "orders.dlq" };

export async function opened(db?: string) {
  const archive = await openArchive(db ?? (await newDatabase()));
  onTestFinished(() => archive.close());
  return archive;
}

export function failed(error: string) {
  const headers = { queue: "orders", "error-type": error, "error-message": "it broke", "parked-in": "orders.dlq" };
  return Object.fromEntries(Object.entries(headers).map(([name, value]) => [`lazaret-${name}`, value]));
}

export function message(messageId: string | undefined, { headers = {}, body = "{}", redelivered = false } = {}) {
  const table = FieldTable.empty.with({ ...failed("Boom"), ...headers });
  const properties = Properties.empty.with({ messageId, headers: table });
  return { exchange: "orders.dlx", routingKey: "dead", properties, body: Buffer.from(body), redelivered };
}

/** Stores in a run of its own. */
export function store(archive: Archive, messages: Parameters<typeof storeLetters>[2], now?: number) {
  return storeLetters(archive, newDeliveryRun(PLACE), messages, now);
}

export async function letters(archive: Archive, state: LetterState | "any" = "open", place: Place = PLACE) {
  return readLetters(archive.db, await letterIds(archive, { ...place, state }, 30_000));
}

export async function messageIds(...args: Parameters<typeof letters>) {
  return (await letters(...args)).map(({ message }) => message.properties.get("messageId"));
}

export const numbered = (count: number, prefix = "m") => Array.from({ length: count }, (_, n) => `${prefix}${n}`);

export async function fill(v: Vhost, queue: string, ids: string[], { bytes = 20, error = "Boom" } = {}) {
  for (const messageId of ids) {
    const body = Buffer.from(JSON.stringify({ id: messageId }).padEnd(bytes));
    v.ch.sendToQueue(queue, body, { messageId, persistent: true, headers: failed(error) });
  }
  await v.ch.waitForConfirms();
}
