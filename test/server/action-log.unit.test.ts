import { expect, onTestFinished, test } from "vitest";
import { listActions, recordAction } from "../../src/archive/actions.js";
import { beginAttempt, listStops, readAttempts, stopReading } from "../../src/archive/attempts.js";
import { openArchive } from "../../src/archive/database.js";
import { readNotes, setNote } from "../../src/archive/notes.js";
import { applyRetention } from "../../src/archive/retention.js";
import { Operations } from "../../src/operations/operations.js";
import { exportText } from "../../src/server/views/action-export.js";
import { parked, wire } from "./letters.js";
import { caller, service, TOKENS } from "./service.js";

const place = { vhost: "shop", queue: "orders.dlq" };
const { queue } = place;
const letters = [1, 2, 3].map((n) =>
  wire({ email: "ann@example.com" }, parked("no ann@example.com"), { messageId: `m${n}` }),
);
const masks = { fields: ["email"], errorText: true };

async function served(settings = {}) {
  const s = await service({ letters, ...settings });
  const archive = await openArchive(s.db);
  onTestFinished(() => archive.close());
  return { ...s, archive, entries: async () => (await listActions(archive)).actions.reverse() };
}

test("each change is refused without a required reason, and logged with one", async () => {
  const { operator, archive, entries } = await served({
    requireReason: [{ queues: ["orders.*"] }],
    vhosts: [{ archive: [queue] }],
    replayRules: [{ name: "again", queues: [queue], delays: ["1h"] }],
  });
  const [{ id: group }] = (await operator.get("/api/groups", { queue })).groups;
  const reader = { ...place, reader: "look" } as const;
  await beginAttempt(archive, reader, await readAttempts(archive.db, reader), "killed");
  await stopReading(archive, reader, await readAttempts(archive.db, reader));
  const [stop] = await listStops(archive);

  async function change(kind: string, path: string, body = {}, method = "POST") {
    const before = await entries();
    const refused = await operator.call(method, path, method === "POST" ? body : undefined);
    expect([refused.status, refused.json.error], path).toMatchObject([400, { field: "reason" }]);
    const give = (reason: string) =>
      method === "POST"
        ? operator.call(method, path, { ...body, reason })
        : operator.call(method, `${path}?${new URLSearchParams({ reason })}`);
    expect((await give(" ")).status, path).toBe(400);
    expect(await entries()).toEqual(before);
    const done = await give(` for ${kind} `);
    expect(done.status, done.text).toBe(200);
    expect((await entries()).slice(before.length)).toMatchObject([
      { kind, actor: "the-operator", reason: `for ${kind}` },
    ]);
    return done.json;
  }

  await change("edit", "/api/messages/1/edit", { body: { text: "{}" } });
  await change("revert", "/api/messages/1/edit", {}, "DELETE");
  const { actionId } = await change("discard", "/api/discards", { queue, selection: { ids: ["1", "2"] } });
  await change("undo", "/api/restores", { queue, selection: { ids: ["1"] } });
  await change("undo", `/api/discards/${actionId}/undo`);
  await change("note", "/api/notes", { queue, group, text: "OPS-1" });
  await change("note-removed", "/api/notes", { queue, group, text: "" });
  await change("resume-reading", `/api/stops/${stop.id}/resume`);
  await operator.post("/api/rules/again/pause");
  await change("rule-resumed", "/api/rules/again/resume");
  // The broker is down, so this job never gets further than its plan.
  const job = await operator.post("/api/jobs", { queue, selection: { all: true } });
  expect((await operator.call("POST", `/api/jobs/${job.id}/start`)).json.error.field).toBe("reason");
});

test("a queue that the config does not name needs no reason", async () => {
  const { operator, entries } = await served({ requireReason: [{ vhosts: ["billing"] }, { queues: ["payments.*"] }] });
  await operator.post("/api/discards", { queue, selection: { all: true } });
  expect(await entries()).toMatchObject([{ kind: "discard", count: 3, reason: null }]);
});

test("an export is logged unless it is masked, and a viewer reads reasons but no filter", async () => {
  const { operator, viewer } = await served({ masks });
  await viewer.get("/api/export", { queue });
  await operator.get("/api/export", { queue, reason: "For the bank" });
  await operator.post("/api/discards", { queue, selection: { search: "ann@example.com" }, reason: "OPS-2" });
  expect((await viewer.get("/api/actions")).actions).toEqual([
    expect.objectContaining({ kind: "discard", reason: "OPS-2", detail: {} }),
    expect.objectContaining({
      kind: "export",
      actor: "the-operator",
      count: 3,
      reason: "For the bank",
      detail: { from: "archive" },
    }),
  ]);
  for (const format of ["csv", "ndjson"]) {
    expect(await operator.get("/api/actions/export", { format })).toContain("ann@example.com");
    expect(await viewer.get("/api/actions/export", { format })).not.toContain("ann@example.com");
  }
});

test("an export's entry comes before its first line, stays unfinished after a failure, and cannot be skipped", async () => {
  const { archive, entries } = await served();
  const request = { ...place, from: "archive", selection: {} } as const;
  const exportFrom = (archive, write) =>
    new Operations({ brokers: new Map(), archive }, { name: "ann", role: "operator" }).export(request, { write });
  const seen: unknown[] = [];
  const broken = exportFrom(archive, async () => {
    seen.push(...(await entries()));
    throw new Error("The reader has gone.");
  });
  await expect(broken).rejects.toThrow("has gone");
  expect(seen).toMatchObject([{ kind: "export", detail: { unfinished: true } }]);
  expect(await entries()).toMatchObject([{ count: 2, detail: { unfinished: true } }]);

  const written: Buffer[] = [];
  const full = { ...archive, write: () => Promise.reject(new Error("The disk is full.")) };
  await expect(exportFrom(full, async (lines) => void written.push(lines))).rejects.toThrow("is full");
  expect(written).toEqual([]);
});

test("the log is filtered, and exported over many pages within the caller's queues", async () => {
  const tokens = [
    { name: "all", role: "operator", token: TOKENS.operator },
    { name: "team", role: "viewer", queues: ["orders.*"], token: TOKENS.viewer },
  ];
  const { operator, url, archive } = await served({ tokens });
  await archive.write(async (trx) => {
    for (let n = 0; n < 1200; n++) {
      const queue = n % 2 ? "orders.dlq" : "payments.dlq";
      await recordAction(trx, {
        actor: n < 3 ? "ann" : "bob",
        kind: n === 1 ? "revert" : "edit",
        vhost: "shop",
        queue,
      });
    }
    await trx
      .updateTable("actions")
      .set((eb) => ({ at: eb("id", "*", 1000) }))
      .execute();
  });
  const ids = async (query) => (await operator.get("/api/actions", query)).actions.map(({ id }) => id);
  expect(await ids({ actor: "ann" })).toEqual(["3", "2", "1"]);
  expect(await ids({ actor: "ann", kind: "edit" })).toEqual(["3", "1"]);
  expect(await ids({ actor: "ann", queue })).toEqual(["2"]);
  expect(await ids({ since: "1970-01-01T00:00:04Z", until: "1970-01-01T00:00:06Z" })).toEqual(["5", "4"]);
  expect(await ids({ since: "1h" })).toEqual([]);
  for (const path of ["/api/actions", "/api/actions/export"]) {
    expect((await operator.call("GET", `${path}?until=yesterday`)).json.error.field).toBe("until");
  }

  const text = await caller(url, TOKENS.viewer).get("/api/actions/export");
  const rows = text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(rows.pop()).toMatchObject({ kind: "end-of-export", count: 600 });
  expect(rows.map(({ id }) => Number(id))).toEqual(Array.from({ length: 600 }, (_, n) => 1200 - 2 * n));
});

test("no cell of a CSV is a formula, and one that is cut off lacks its last row", async () => {
  const action = {
    id: "1",
    at: "T",
    actor: "@ann",
    kind: "edit",
    vhost: null,
    queue: " =1+1",
    count: 2,
    detail: { a: "b" },
  };
  const first = { actions: [{ ...action, reason: '-1, "a";=SUM(A1)\n+2' }], cursor: "1" };
  const chunks: string[] = [];
  const read = async () => {
    for await (const chunk of exportText("csv", first, () => Promise.reject(new Error("Lost")))) chunks.push(chunk);
  };
  await expect(read()).rejects.toThrow("Lost");
  expect(chunks.join("").split("\r\n")).toEqual([
    "\uFEFFid,at,actor,kind,vhost,queue,count,restored,reason,detail",
    `"1","T","'@ann","edit",,"' =1+1",2,,"'-1, ""a"";'=SUM(A1)\n'+2","{""a"":""b""}"`,
    "",
  ]);
});

test("a note shows on its group, also under masks, and retention keeps it while the group has letters", async () => {
  const { operator, viewer, archive } = await served({ masks });
  const groupFor = async (who) => (await who.get("/api/groups", { queue })).groups[0];
  const { id: group, note } = await groupFor(operator);
  expect(note).toBeNull();
  await operator.post("/api/notes", { queue, group, text: "first" });
  await operator.post("/api/notes", { queue, group, text: "https://tickets.example.com/17" });
  const masked = await groupFor(viewer);
  expect(masked.id).not.toBe(group);
  expect(masked.note).toMatchObject({ text: "https://tickets.example.com/17", actor: "the-operator" });
  expect(await viewer.get("/api/actions/export")).not.toContain(group);

  const status = async (who, body) =>
    (await who.call("POST", "/api/notes", { queue, group, text: "x", ...body })).status;
  expect(await status(viewer, {})).toBe(403);
  expect(await status(operator, { group: "00000000" })).toBe(404);
  for (const text of ["a\0b", "x".repeat(1001)]) expect(await status(operator, { text })).toBe(400);

  await setNote(archive, place, "00000000", "on a group that has gone", "ann");
  await applyRetention(archive, { logMs: 60_000 });
  expect((await readNotes(archive, place)).size).toBe(2);
  await applyRetention(archive, { logMs: 0 });
  expect([...(await readNotes(archive, place)).keys()]).toEqual([group]);
});
