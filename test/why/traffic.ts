import { wire } from "../server/letters.js";

export type Random = () => number;

/** Mulberry32. */
export function seeded(seed: number): Random {
  let state = seed;
  return () => {
    state = (state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(state ^ (state >>> 15), 1 | state);
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed;
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

export const pick = <T>(random: Random, list: readonly T[]): T => list[Math.floor(random() * list.length)] as T;

/** A healthy order, full of decoys: constants, unique ids, counters, clocks, skewed values and optional fields. */
export function order(random: Random, serial: number) {
  const hex = () => Math.floor(random() * 2 ** 48).toString(16);
  const body: Record<string, unknown> = {
    id: hex(),
    n: serial,
    reference: `order-${serial}`,
    stamp: 1_790_000_000_000 + serial * 1000,
    day: new Date(1_790_000_000_000 + serial * 60_000).toISOString().slice(0, 10),
    schema: 3,
    currency: pick(random, ["EUR", "EUR", "EUR", "USD", "GBP"]),
    total: Math.round(random() * 50_000) / 100,
    score: Math.floor(random() * 100),
    gift: random() < 0.2,
    note: "x".repeat(Math.floor(random() * 60)),
    ...(random() < 0.3 && { coupon: hex() }),
    customer: {
      id: Math.floor(random() * 40),
      email: `${hex()}@example.com`,
      address: { country: pick(random, ["NL", "DE", "FR"]) },
    },
    items: Array.from({ length: 1 + Math.floor(random() * 3) }, () => ({
      sku: `SKU-${Math.floor(random() * 20)}`,
      quantity: 1 + Math.floor(random() * 5),
    })),
  };
  const headers: Record<string, unknown> = { traceparent: hex(), "x-tenant": pick(random, ["a", "b", "c"]) };
  const properties = { contentType: "application/json", messageId: hex(), type: "order", appId: "shop" };
  return { body, headers, properties, key: pick(random, ["order.created", "order.changed"]), isCut: false };
}
type Order = ReturnType<typeof order>;

/** Each cause, by a pattern that the filter of its factor matches. */
export const CAUSES: [RegExp, (order: Order) => unknown][] = [
  [/^body.currency == "CHF"$/, (o) => Object.assign(o.body, { currency: "CHF" })],
  [/address.country == "C\\"H"$/, (o) => Object.assign(o.body.customer.address, { country: 'C"H' })],
  [/!\("email" in body.customer\)/, (o) => delete o.body.customer.email],
  [/^body.customer.address == null$/, (o) => Object.assign(o.body.customer, { address: null })],
  [/^!bodyParses$/, (o) => Object.assign(o, { isCut: true })],
  [/^body.total >= /, (o) => Object.assign(o.body, { total: 1000 + o.body.total * 7 })],
  [/^body.total <= -/, (o) => Object.assign(o.body, { total: -1 - o.body.total })],
  [/^type\(body.total\) == string$/, (o) => Object.assign(o.body, { total: String(o.body.total) })],
  [/^size\(body.note\) >= /, (o) => Object.assign(o.body, { note: `${o.body.note}😀${"y".repeat(255)}` })],
  [/exists\(item, item.sku == "OLD"\)/, (o) => Object.assign(o.body.items.at(-1), { sku: "OLD" })],
  [/exists\(item, .*!\("quantity" in item\)/, (o) => delete o.body.items.at(-1).quantity],
  [/^size\(body.items\) <= 0$/, (o) => Object.assign(o.body, { items: [] })],
  [/"in" in body$/, (o) => Object.assign(o.body, { in: o.body.id })],
  [/^headers\["x-tenant"\] == "z"$/, (o) => Object.assign(o.headers, { "x-tenant": "z" })],
  [/^!\("x-tenant" in headers\)$/, (o) => delete o.headers["x-tenant"]],
  [/^failure.originalRoutingKey == "order.old"$/, (o) => Object.assign(o, { key: "order.old" })],
  [/^properties.type == "refund"$/, (o) => Object.assign(o.properties, { type: "refund" })],
  [/^properties.appId == "till"$/, (o) => Object.assign(o.properties, { appId: "till" })],
];

/** The order as its publisher sent it or, with a `reason`, as the broker dead-lettered it. */
export function messageOf({ body, headers, properties, key, isCut }: Order, reason?: string, time?: Date) {
  const text = JSON.stringify(body).slice(0, isCut ? -5 : undefined);
  if (!reason) return { ...wire(text, headers, properties), exchange: "shop", routingKey: key };
  const death = { queue: "orders", reason, count: 1, exchange: "shop", "routing-keys": [key] };
  return wire(text, { ...headers, "x-death": [{ ...death, ...(time && { time: time.toISOString() }) }] }, properties);
}
