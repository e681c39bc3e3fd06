import { expect } from "vitest";
import { caller, service } from "../server/service.js";

export const queue = "orders.dlq";

const ROLES = {
  ann: { role: "operator" },
  bob: { role: "operator" },
  cat: { role: "operator", queues: ["orders*"] },
  /** An operator of the DLQ, and not of where its messages go. */
  dan: { role: "operator", queues: [queue] },
  eve: { role: "operator", queues: ["emails*"] },
  vic: { role: "viewer" },
};
const tokenOf = (name: string): string => `${name}-0123456789abcdefghij`;

/** A service on which every change waits, unless `settings` has other `approvals`, and its people by name. */
export async function company(settings: object = {}) {
  const tokens = Object.entries(ROLES).map(([name, role]) => ({ name, ...role, token: tokenOf(name) }));
  const started = await service({ tokens, approvals: [{}], ...settings });
  const people = Object.fromEntries(Object.keys(ROLES).map((name) => [name, caller(started.url, tokenOf(name))]));
  return { ...started, ...(people as Record<keyof typeof ROLES, ReturnType<typeof caller>>) };
}

/** The id of the approval that a request has to wait for. */
export async function waits(answer): Promise<string> {
  const { status, json } = await answer;
  expect({ status, json }).toMatchObject({ status: 202, json: { approval: { state: "waiting" } } });
  return json.approval.id;
}
