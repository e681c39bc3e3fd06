import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fill, numbered } from "../archive/support.js";
import { cli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { vhost } from "../support/vhost.js";

test("archive, then peek, export, discard and undo with --archived", async () => {
  const v = await vhost();
  const cwd = tempFolder();
  const run = (line: string) => cli(line.split(" "), { url: v.url, cwd });
  const contents = (text: string) =>
    text
      .trim()
      .split("\n")
      .map((line) => ({ ...JSON.parse(line), export: null, check: null }));
  await v.ch.assertQueue("dlq");
  await fill(v, "dlq", numbered(600));
  await fill(v, "dlq", numbered(3, "t"), { error: "Timeout" });
  const live = await run("export dlq");

  expect(await run("archive dlq --json")).toMatchObject({ code: 0, json: { total: 603, archived: 603, merged: 0 } });
  expect(await v.depth("dlq")).toBe(0);
  expect(contents((await run("export dlq --archived")).stdout)).toEqual(contents(live.stdout));
  expect((await run("peek dlq --archived")).stdout).toMatch(
    /as letter 1, open.*603 messages in the archive of "dlq", in 2 groups/s,
  );

  const discard = await run(
    'discard dlq --archived --where failure.errorType=="Timeout" --out copy.ndjson --yes --json',
  );
  expect(discard).toMatchObject({
    code: 0,
    json: { selected: 3, discarded: 3, undo: "lazaret undo 3 --db lazaret.db" },
  });
  expect(contents(readFileSync(join(cwd, "copy.ndjson"), "utf8"))).toHaveLength(3);
  const { json } = await run("peek dlq --archived --state discarded --json");
  expect(json.messages.map(({ messageId }: { messageId: string }) => messageId)).toEqual(numbered(3, "t"));
  expect(json.messages[0].archive).toMatchObject({
    state: "discarded",
    history: [{ kind: "archived" }, { actionId: "3" }],
  });
  expect(await run("undo 3 --yes --json")).toMatchObject({ code: 0, json: { restored: 3 } });
});

test("--archived makes no database, and --db alone does not act on the live queue", async () => {
  const { url } = await vhost();
  const cwd = tempFolder();
  const [peek, discard, exported, stray] = await Promise.all(
    ["peek q --archived", "discard q --archived --yes", "export q --archived --out o", "discard q --db a.db --yes"].map(
      (line) => cli(line.split(" "), { url, cwd, env: { LAZARET_DB: "missing.db" } }),
    ),
  );
  for (const each of [peek, discard, exported]) {
    expect(each).toMatchObject({ code: 2, stderr: expect.stringContaining('no archive at "missing.db"') });
  }
  expect(stray).toMatchObject({ code: 2, stderr: expect.stringContaining("Add --archived") });
  expect(readdirSync(cwd)).toEqual([]);
});
