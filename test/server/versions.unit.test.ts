import { expect, test } from "vitest";
import { wire } from "./letters.js";
import { service } from "./service.js";

const queue = "orders.dlq";
const withLetters = (count: number) => service({ letters: Array.from({ length: count }, (_, n) => wire({ n })) });

test("a stale edit or revert is refused, one without a version is not, and a revert is logged as one", async () => {
  const { operator } = await withLetters(1);
  const edit = (text: string, version?: string) => operator.post("/api/messages/1/edit", { body: { text }, version });
  const { version: read } = await operator.get("/api/messages/1");
  const first = await edit("first", read);
  await expect(edit("second", read)).rejects.toThrow(/^409 .*edited by the-operator/);
  expect((await operator.call("DELETE", `/api/messages/1/edit?version=${read}`)).status).toBe(409);
  expect(await operator.get("/api/messages/1")).toMatchObject({ body: { text: "first" }, version: first.version });

  const { version } = await edit("third");
  const { json: reverted } = await operator.call("DELETE", `/api/messages/1/edit?version=${version}`);
  expect(reverted.history.map(({ kind }) => kind)).toEqual(["archived", "edited", "edited", "reverted"]);
  await expect(edit("fourth", version)).rejects.toThrow(/^409/);
  expect((await operator.get("/api/actions")).actions.map(({ kind }) => kind)).toEqual(["revert", "edit", "edit"]);
});

test("a discard counts what was restored, however that was done", async () => {
  const { operator, viewer } = await withLetters(3);
  const { actionId } = await operator.post("/api/discards", { queue, selection: { all: true } });
  const restored = async () => (await viewer.get("/api/actions")).actions.find(({ id }) => id === actionId).restored;
  expect(await restored()).toBe(0);
  for (const path of ["restores", "discards", "restores"])
    await operator.post(`/api/${path}`, { queue, selection: { ids: ["2"] } });
  expect(await restored()).toBe(1);
  await operator.post(`/api/discards/${actionId}/undo`);
  expect(await restored()).toBe(3);
});

test("a request that is not valid is told so in plain words", async () => {
  const { operator } = await withLetters(0);
  for (const [body, message] of [
    [{ rate: 0 }, "rate: It must be more than 0."],
    [{ maxDeaths: 1.5 }, "maxDeaths: It must be a whole number."],
    [{ queue: undefined }, "queue: It is missing."],
    [{ from: "file" }, "from: It must be one of: archive, queue."],
    [{ selection: { search: "x".repeat(1001) } }, "selection.search: It must have at most 1,000 characters."],
  ] as const) {
    const { json } = await operator.call("POST", "/api/jobs", { queue, selection: { all: true }, ...body });
    expect(json.error.message).toBe(message);
  }
});
