import { expect, test } from "vitest";
import { configSchema, isSetUpForTeams } from "../../src/server/config/config.js";
import { CLIENT } from "../support/oidc.js";
import { apiOf, button, DLQ, letters, link, openShop, sees, TOKENS, visit } from "./support.js";

test.for([
  ["no config for teams", {}, 0],
  ["a reason required on another queue", { requireReason: [{ queues: ["payments.*"] }] }, 1],
] as const)("reasons, notes and the log's filters, with %s", async ([, settings, offered]) => {
  const { served, page } = await openShop(letters(2), settings);
  const { groups } = await served.get<{ groups: { id: string }[] }>(`groups?queue=${DLQ}`);
  const chosen = { queue: DLQ, group: groups[0].id };
  await visit(page, "/failures", chosen);
  await sees(page, `group ${chosen.group}`);
  await button(page, "Discard group").click();
  await sees(page, "This discards");
  expect(await page.getByText("Add a reason").count()).toBe(offered);
  await page.keyboard.press("Escape");
  await page.getByRole("dialog").waitFor({ state: "detached" });
  expect(await button(page, "Add a note").count()).toBe(offered);

  // What is stored shows with any config.
  await apiOf(served).post("notes", { ...chosen, text: "Ann is on it", reason: "Handed over" });
  await sees(page, "Ann is on it");
  await button(page, "Change the note").waitFor();
  await visit(page, "/activity", { tab: "log" });
  await sees(page, "Reason: Handed over");
  expect([await page.getByLabel("Person").count(), await link(page, "Export CSV").count()]).toEqual([offered, offered]);

  await visit(page, "/activity", { tab: "log", kind: "discard" });
  await sees(page, "No entry matches.");
  expect(await page.getByLabel("Kind").inputValue()).toBe("discard");
});

test("a limited role, single sign-on and approvals each set a service up for teams, and a plain token does not", () => {
  const token = { name: "ann", role: "operator", token: TOKENS.operator };
  const sso = { issuer: "https://id.example.com", ...CLIENT, groups: [{ group: "sre", role: "operator" }] };
  const configs = [{ tokens: [{ ...token, queues: ["shop.*"] }] }, { sso }, { approvals: [{}] }, { tokens: [token] }];
  expect(configs.map((config) => isSetUpForTeams(configSchema.parse(config)))).toEqual([true, true, true, false]);
});
