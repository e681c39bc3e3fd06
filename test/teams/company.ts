import { parked } from "../server/letters.js";
import { caller, service, TOKENS } from "../server/service.js";
import { until } from "../support/until.js";
import type { Vhost } from "../support/vhost.js";

// Two teams share a vhost. The team "shop" has the queues "shop.*". Every name and text of the other has "zebra" in it.

export const SHOP_DLQ = "shop.orders.dlq";
export const ZEBRA_DLQ = "zebra.pay.dlq";

export type Api = ReturnType<typeof caller>;

/** Declares a work queue that dead-letters into `dlq`. */
export async function declare(v: Vhost, queue: string, dlq = `${queue}.dlq`): Promise<void> {
  await v.ch.assertQueue(dlq);
  await v.ch.assertQueue(queue, { deadLetterExchange: "", deadLetterRoutingKey: dlq });
}

/** Parks a message in `dlq`, with headers that say that it failed in `failedIn`. */
export async function park(v: Vhost, dlq: string, failedIn: string, messageId: string, more = {}): Promise<void> {
  const origin = { "lazaret-queue": failedIn, "lazaret-parked-in": dlq, ...more };
  const body = Buffer.from(JSON.stringify({ note: messageId, card: "4111-secret" }));
  v.ch.sendToQueue(dlq, body, { messageId, headers: parked(`${messageId} failed`, origin) });
  await v.ch.waitForConfirms();
}

/** A service with a token for each team, and "mixed", who is an operator of the one and a viewer of the other. */
export async function company(v: Vhost, settings = {}) {
  const shop = { role: "operator", vhosts: [v.name], queues: ["shop.*"] };
  const roles = {
    shop,
    zebra: { role: "operator", queues: ["zebra.*"] },
    mixed: { roles: [shop, { role: "viewer", queues: ["zebra.*"] }] },
  };
  const tokenOf = (name: string): string => `${name}-0123456789abcdef`;
  const s = await service({
    url: v.url,
    managementUrl: v.managementUrl,
    vhosts: [{ archive: [SHOP_DLQ, ZEBRA_DLQ] }],
    pollInterval: "100ms",
    tokens: [
      { name: "admin", role: "operator", token: TOKENS.operator },
      ...Object.entries(roles).map(([name, role]) => ({ name, ...role, token: tokenOf(name) })),
    ],
    ...settings,
  });
  const as = (name: keyof typeof roles): Api => caller(s.url, tokenOf(name));
  /** The ids of a queue's archived letters, the oldest first, once there are `count`. */
  const archived = async (queue: string, count: number): Promise<string[]> => {
    const query = { vhost: v.name, queue, state: "any", order: "oldest" };
    const list = async () => (await s.operator.get("/api/messages", query)).messages;
    await until(async () => (await list()).length === count, `${count} letters of ${queue}`);
    return (await list()).map(({ id }) => id);
  };
  return { ...s, admin: s.operator, shop: as("shop"), zebra: as("zebra"), mixed: as("mixed"), archived };
}

export async function jobIn(api: Api, id: string, state: string) {
  await until(async () => (await api.get(`/api/jobs/${id}`)).state === state, `job ${id} to be ${state}`);
  return api.get(`/api/jobs/${id}`);
}

export async function plan(api: Api, request: object) {
  const { id } = await api.post("/api/jobs", { selection: { all: true }, canary: false, ...request });
  return jobIn(api, id, "planned");
}

export async function replay(api: Api, request: object) {
  const { id } = await plan(api, request);
  await api.post(`/api/jobs/${id}/start`, {});
  return jobIn(api, id, "done");
}
