import { expect, test } from "vitest";
import { button, DLQ, link, sees, serveShop, shop, signedIn, startPlainly, TOKENS, visit } from "../console/support.js";
import { parked } from "../server/letters.js";
import { cli } from "../support/cli.js";
import { until } from "../support/until.js";
import { BODIES, EMAIL, FOLDER, ORDER, ORDER_JSON } from "./samples.js";

test("the console finds and shows Protobuf, and an edit and a replay keep its bytes", async () => {
  const v = await shop([
    { body: ORDER, messageId: "whole", headers: parked("no rate") },
    { body: ORDER.subarray(0, 5), messageId: "cut", headers: parked("no rate") },
  ]);
  const served = await serveShop(v, 2, { bodies: BODIES, masks: { fields: ["email"] } });
  const place = new URLSearchParams({ queue: DLQ });
  const find = async (filter: string) =>
    (await served.get<{ messages: { id: string }[] }>(`messages?${place}&${filter}`)).messages;
  const [whole, ...others] = await find("search=chf");
  expect(others).toEqual([]);
  const call = (role: keyof typeof TOKENS, path: string, body?: object) =>
    fetch(`${served.home}api/${path}`, {
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
      headers: { authorization: `Bearer ${TOKENS[role]}`, "content-type": "application/json" },
    });
  const refused = await call("operator", `messages/${whole.id}/edit`, { body: { text: "{}" } });
  expect(await refused.text()).toContain("decoded from Protobuf shop.Order");
  expect(await (await call("operator", `export?${place}`)).text()).toContain(ORDER.toString("base64"));
  const masked = await (await call("viewer", `messages/${whole.id}`)).text();
  expect(masked).toContain("18446744073709551615");
  expect(masked).not.toContain(EMAIL);

  const page = await signedIn(served);
  await visit(page, "/failures", { ...Object.fromEntries(place), from: "archive" });
  await link(page, "cut").click();
  await sees(page, "The body does not fit Protobuf shop.Order");
  await visit(page, "/message", { id: whole.id });
  await sees(page, "decoded from Protobuf shop.Order");
  await sees(page, "18446744073709551615");
  await button(page, "Edit").click();
  await sees(page, "only headers can be edited");
  expect(await page.locator("textarea").count()).toBe(0);
  await page.keyboard.press("Escape");

  expect((await call("operator", `messages/${whole.id}/edit`, { headers: { fixed: "yes" } })).status).toBe(200);
  await page.reload();
  await button(page, /^Replay/).click();
  await startPlainly(page, "1 message");
  const { content, properties } = await until(() => v.ch.get("orders"), "the replay");
  expect([content, properties.headers.fixed]).toEqual([ORDER, "yes"]);
});

test("peek filters and shows Protobuf by a config whose paths start at its own folder", async () => {
  const v = await shop([
    { body: ORDER, messageId: "whole" },
    { body: Buffer.from([8, 1]), messageId: "other" },
  ]);
  const args = [
    "peek",
    DLQ,
    "--config",
    `${FOLDER}/lazaret.yaml`,
    "--where",
    'body.currency == "CHF" && body.id > 9007199254740993',
  ];
  const { stdout, stderr } = await cli(args, v);
  expect(stdout, stderr).toContain("JSON decoded from Protobuf shop.Order");
  expect(stdout).toContain(ORDER_JSON);
  expect(stdout).not.toContain("Message other");
});
