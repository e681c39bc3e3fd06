import { expect, onTestFinished, test } from "vitest";
import { openArchive } from "../../src/archive/database.js";
import { viewerRedactor } from "../../src/auth/mask/redactor.js";
import { SESSION_MS, Sessions } from "../../src/auth/sessions.js";
import { Examined } from "../../src/message/examined.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { SAMPLE_NAMES, sample } from "../dialects/samples.js";
import { newDatabase } from "../support/postgres.js";
import { parked, wire } from "./letters.js";
import { service } from "./service.js";

const queue = "orders.dlq";
const masks = { fields: ["email"] };

async function emptyArchive() {
  const archive = await openArchive(await newDatabase());
  onTestFinished(() => archive.close());
  return archive;
}

async function allThatIsRead(who) {
  const paths = ["messages", "groups", "export"].map((path) => who.get(`/api/${path}`, { queue }));
  const others = ["messages/1", "queues", "actions", "alerts"].map((path) => who.get(`/api/${path}`));
  return JSON.stringify(await Promise.all([...paths, ...others]));
}

test.each([
  ["JSON", '{"email":"wrongly@typed.org"}'],
  ["broken JSON", '{"email":"wrongly@typed.org'],
])("an edit of %s does not uncover what the error quotes", async (_, body) => {
  const { operator, viewer } = await service({ masks, letters: [wire(body, parked("no wrongly@typed.org here"))] });
  await operator.post("/api/messages/1/edit", { body: { text: '{"email":"right@example.com"}' } });
  expect(await allThatIsRead(operator)).toContain("wrongly");
  expect(await allThatIsRead(viewer)).not.toMatch(/wrongly|right@/);
  expect((await viewer.get("/api/messages", { queue, search: "wrongly" })).messages).toEqual([]);
});

test.each([
  ["TypeError", parked("Rumpelstiltskin is unknown", { "x-last-error": "Rumpelstiltskin was unknown" })],
  [
    "java.lang.IllegalStateException",
    {
      "x-exception-message": "Rumpelstiltskin is unknown",
      "x-exception-stacktrace": "java.lang.IllegalStateException: Rumpelstiltskin is unknown\n\tat a.B.c(B.java:1)",
    },
  ],
])("with masks.errorText, a viewer gets %s and no text", async (errorType, headers) => {
  const { viewer } = await service({ masks: { errorText: true }, letters: [wire({ total: 7 }, headers)] });
  expect(await allThatIsRead(viewer)).not.toContain("Rumpel");
  expect((await viewer.get("/api/groups", { queue })).groups).toMatchObject([{ errorType, pattern: null }]);
  expect(await viewer.get("/api/messages/1")).toMatchObject({ failure: { errorType }, body: { text: '{"total":7}' } });
});

test("masks.errorText removes the text of every framework's error, and keeps its type and queue", async () => {
  const redactor = viewerRedactor({ fields: [], headers: [], errorText: true }, await emptyArchive());
  for (const name of SAMPLE_NAMES) {
    const { errorType, errorMessage, failedQueue } = new Examined(sample(name), queue, NO_FORMATS).decoded.failure;
    const { decoded, message } = redactor.examine(sample(name), queue);
    expect.soft(decoded.failure, name).toMatchObject({ errorType, failedQueue });
    if (!errorMessage) continue;
    expect
      .soft([message.body, message.properties.bytes, JSON.stringify(decoded)].join(), name)
      .not.toContain(errorMessage);
  }
});

test("a watched queue's group is kept if it was masked or has no error, and hidden otherwise", async () => {
  const redactor = viewerRedactor({ fields: ["name"], headers: [] }, await emptyArchive());
  const shown = (group) => redactor.group(group, { vhost: "shop", queue });
  const failed = wire({ name: "Rumpelstiltskin" }, parked("no Rumpelstiltskin"));
  const rejected = wire({}, { "x-death": [{ queue: "orders", reason: "rejected", count: 1 }] });
  expect(await shown(new Examined(rejected, queue, NO_FORMATS).group)).toMatchObject({
    reason: "rejected",
    pattern: null,
  });
  expect(await shown(redactor.examine(failed, queue).group)).toMatchObject({ errorType: "TypeError", pattern: "no #" });
  expect(await shown(new Examined(failed, queue, NO_FORMATS).group)).toMatchObject({ id: "", pattern: "[masked]" });
});

test("a viewer's action log keeps its links, and no filter", async () => {
  const { operator, viewer } = await service({ masks, letters: [wire({ email: "ann@example.com" })] });
  const { actionId } = await operator.post("/api/discards", { queue, selection: { search: "ann@example.com" } });
  await operator.post(`/api/discards/${actionId}/undo`, {});
  const { actions } = await viewer.get("/api/actions");
  expect(actions[0].detail).toEqual({ undoes: actionId });
  expect(JSON.stringify(actions)).not.toContain("ann@");
});

test("a session outlasts a restart, but not its token", async () => {
  const first = await service();
  const cookie = (await first.operator.call("POST", "/api/session")).headers["set-cookie"][0].split(";")[0];
  const status = async ({ nobody }) => (await nobody.call("GET", "/api/session", undefined, { cookie })).status;
  await first.close();
  const second = await service({ db: first.db });
  expect(await status(second)).toBe(200);
  await second.close();
  const tokens = [{ name: "the-operator", role: "operator", token: "another-0123456789abcdef" }];
  expect(await status(await service({ db: first.db, tokens }))).toBe(401);
});

test("a session ends", async () => {
  const key = { name: "a", role: "viewer", sha256: "00" } as const;
  const sessions = new Sessions(await emptyArchive(), [key]);
  const { id } = await sessions.open(key, 0);
  expect(await sessions.find(id, SESSION_MS - 1)).toMatchObject({ name: "a" });
  expect(await sessions.find(id, SESSION_MS)).toBeUndefined();
});
