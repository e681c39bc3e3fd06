// The cases in which two ways to run one operation most easily come to differ.
import type { GetMessage } from "amqplib";
import { describe, expect, onTestFinished, test } from "vitest";
import { service } from "../server/service.js";
import { sharedBroker } from "../support/broker.js";
import { cli, startCli } from "../support/cli.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";
import { archivedService, DRIVERS, doneJob, jobWhen, liveCli, planJob, watchedService } from "./drivers.js";
import { fetchCounter } from "./fetch-counter.js";
import { DLQ, deadLetter, idsOf, type Shop, sharedShops } from "./shop.js";

const shopWith = sharedShops();

/** Makes the CLI take its pipes for a terminal. */
const TERMINAL = { NODE_OPTIONS: "--import=data:text/javascript,process.stdin.isTTY=process.stderr.isTTY=true" };

const lettersOf = (ids: Iterable<string>) => [...ids].map((id) => deadLetter(id, "no stock"));

test("export, discard and a slow replay reach the last message in about as few fetches as peek", async () => {
  const others = Array.from({ length: 31 }, (_, n) => `m${n}`);
  async function fetchesOf(command: string, ...flags: string[]) {
    const shop = await shopWith("queue", lettersOf([...others, "last"]));
    const { url, fetches } = await fetchCounter(shop.access.url);
    const args = [command, DLQ, "--where", 'properties.messageId == "last"', "--limit", "1", ...flags];
    expect(await cli(args, { ...shop.access, url })).toMatchObject({ code: 0 });
    const { sent, left } = await shop.outcome();
    expect(sent).toEqual(command === "replay" ? ["last"] : []);
    expect(left.sort()).toEqual([...others, ...(flags.includes("--yes") ? [] : ["last"])].sort());
    return fetches();
  }
  const peek = await fetchesOf("peek");
  expect(peek).toBeLessThan(others.length / 3);
  expect.soft(await fetchesOf("export"), "export").toBeLessThanOrEqual(2 * peek);
  expect.soft(await fetchesOf("discard", "--yes"), "discard").toBeLessThanOrEqual(2 * peek);
  expect.soft(await fetchesOf("replay", "--rate", "10", "--yes"), "replay").toBeLessThanOrEqual(2 * peek);
});

test("POST /api/discards with a limit takes the first messages", async () => {
  const shop = await shopWith("archive", lettersOf("abcde"));
  expect(await archivedService.discard(shop, { limit: 3 })).toBe(3);
  expect((await shop.outcome()).left).toEqual([..."de"]);
});

describe("two readers of one queue", () => {
  // The first reader sends "x" and "y" to a queue with room for one, and holds "a" and "b" while it waits for more room.
  const FIRST = 'properties.messageId in ["x", "y"]';
  const SECOND = 'properties.messageId in ["a", "b"]';

  async function narrowShop() {
    const shop = await shopWith("queue", lettersOf("abxyz"));
    await shop.ch.assertQueue("narrow", { maxLength: 1 });
    await shop.ch.purgeQueue("narrow");
    return shop;
  }

  /** Each starts the first reader. Its `finish` makes room, and gives its report. */
  const firstReaders = {
    async job(shop: Shop) {
      const { id } = await planJob(shop, { selection: { where: FIRST }, to: { queue: "narrow" } });
      await shop.api.post(`/api/jobs/${id}/start`);
      return blocked(shop, async () => (await doneJob(shop, id)).report);
    },
    command(shop: Shop) {
      const run = startCli(["replay", DLQ, "--where", FIRST, "--to", "queue:narrow", "--yes", "--json"], shop.access);
      return blocked(shop, async () => (await run.done).json);
    },
  };

  async function blocked({ ch }: Shop, report: () => Promise<unknown>) {
    await until(async () => (await ch.checkQueue("narrow")).messageCount === 1);
    const arrived: string[] = [];
    let finished: Promise<void> | undefined;
    async function makeRoom() {
      await ch.consume("narrow", (message) => message && arrived.push(...idsOf([message])), { noAck: true });
      expect(await report()).toMatchObject({ selected: 2, replayed: 2, reasons: [] });
      await expect.poll(() => arrived).toEqual([..."xy"]);
    }
    const finish = () => (finished ??= makeRoom());
    // After a failure too, so that the next test finds no reader at work.
    onTestFinished(finish);
    return { finish };
  }

  test.each(["job", "command"] as const)("a job waits for a %s, says so, and then finds its messages", async (kind) => {
    const shop = await narrowShop();
    const { id } = await planJob(shop, { selection: { where: SECOND } });
    const first = await firstReaders[kind](shop);
    await shop.api.post(`/api/jobs/${id}/start`);
    const waiting = await jobWhen(shop, id, ({ problem, finishedAt }) => problem || finishedAt);
    expect(waiting, JSON.stringify(waiting.report?.reasons)).toMatchObject({
      state: "running",
      problem: expect.stringMatching(/wait/i),
    });
    await first.finish();
    expect((await doneJob(shop, id)).report).toMatchObject({ selected: 2, replayed: 2, reasons: [] });
    expect(await shop.outcome()).toEqual({ sent: [..."ab"], left: ["z"] });
  });

  test("a command waits for a job, and says so", async () => {
    const shop = await narrowShop();
    const first = await firstReaders.job(shop);
    const run = startCli(["replay", DLQ, "--where", SECOND, "--yes", "--json"], shop.access);
    await until(() => /wait/i.test(run.stderr) || run.child.exitCode !== null);
    expect(run.stderr, run.stdout).toMatch(/wait/i);
    await first.finish();
    expect(await run.done).toMatchObject({ code: 0, json: { selected: 2, replayed: 2, stopped: null } });
    expect(await shop.outcome()).toEqual({ sent: [..."ab"], left: ["z"] });
  });

  slowTest("a look is refused while a job goes on reading, and works afterwards", async () => {
    const shop = await narrowShop();
    const first = await firstReaders.job(shop);
    const { status, json } = await shop.api.call("POST", "/api/looks", shop.place);
    expect({ status, json }, JSON.stringify(json)).toMatchObject({
      status: 409,
      json: { error: { code: "CONFLICT", message: expect.stringMatching(/another reader/i) } },
    });
    await first.finish();
    expect(await watchedService.select(shop, {})).toEqual([..."abz"]);
  });
});

test.for(DRIVERS)("through $name, a replay holds back a group whose target appeared after the plan", async (driver) => {
  const late = ["x", "y"].map((id) => deadLetter(id, "no stock", { "lazaret-queue": "late" }));
  const shop = await shopWith(driver.store, [...lettersOf("a"), ...late]);
  await shop.ch.deleteQueue("late");
  // The other group's canary shows that the plan is made. The target appears during its wait.
  await shop.ch.consume("orders", (message) => message && shop.ch.assertQueue("late"), { noAck: true });
  const report = await driver.replay(shop, {}, 400);
  expect(idsOf(await shop.drain("late"))).toEqual([]);
  expect(report).toMatchObject({ selected: 3, replayed: 1, reasons: [{ reason: "canary", count: 2 }] });
  expect((await shop.outcome()).left).toEqual([..."xy"]);
});

describe("of two messages that differ only in user_id or CC, the selected one goes", () => {
  const where = 'properties.userId != null || "CC" in headers';
  const answering = (shop: Shop, command: string, input: string) =>
    cli([command, DLQ, "--where", where], { ...shop.access, env: TERMINAL, input });

  test.for<[string, (shop: Shop) => Promise<unknown>, boolean]>([
    ["in a replay that asks first", (shop) => answering(shop, "replay", "a\n"), true],
    ["in a replay with a canary", (shop) => liveCli.replay(shop, { where }, 100), true],
    ["in a job on a watched queue", (shop) => watchedService.replay(shop, { where }), true],
    ["in a discard that asks first", (shop) => answering(shop, "discard", "y\n"), false],
  ])("%s", async ([, run, sends]) => {
    const [user, cc] = lettersOf(["user", "cc"]);
    const userId = new URL(sharedBroker().url).username;
    const shop = await shopWith("queue", [user, { ...user, userId }, cc, { ...cc, CC: ["nowhere"] }]);
    const sent: GetMessage[] = [];
    await shop.ch.consume("orders", (message) => message && sent.push(message), { noAck: true });
    await run(shop);
    expect((await shop.drain(DLQ)).map(labelOf)).toEqual(["plain user", "plain cc"]);
    await expect.poll(() => sent.map(labelOf)).toEqual(sends ? ["marked user", "marked cc"] : []);
  });

  /** A replay or a tail copy moves user_id and CC into headers of Lazaret's own. */
  function labelOf({ properties: { messageId, userId, headers = {} } }: GetMessage) {
    const mark = userId ?? headers.CC ?? headers["lazaret-removed-user-id"] ?? headers["lazaret-removed-cc"];
    return `${mark ? "marked" : "plain"} ${messageId}`;
  }
});

test.each([1, 2])("ticking %i of five identical messages without an id replays that many", async (count) => {
  const shop = await shopWith("queue", Array(5).fill(deadLetter(undefined, "no stock")));
  const look = await shop.api.post("/api/looks", shop.place);
  const { messages } = await shop.api.get("/api/messages", { ...shop.place, look: look.id });
  const { id } = await planJob(shop, { selection: { ids: messages.slice(0, count).map((message) => message.id) } });
  await shop.api.post(`/api/jobs/${id}/start`);
  const { report } = await doneJob(shop, id);
  const { sent, left } = await shop.outcome();
  expect([report.selected, sent.length, left.length]).toEqual([count, count, 5 - count]);
});

test("services with different vhosts that share an archive see only their own jobs and actions", async () => {
  const shop = await shopWith("archive", lettersOf("abc"));
  const { api, place } = shop;
  const finished = await planJob(shop, { selection: { limit: 1 } });
  await api.post(`/api/jobs/${finished.id}/start`);
  await doneJob(shop, finished.id);
  const { actionId } = await api.post("/api/discards", {
    ...place,
    selection: { where: 'properties.messageId == "b"' },
  });
  const planned = await planJob(shop, { selection: { all: true } });

  const { url, managementUrl } = await vhost();
  const { operator: stranger } = await service({ url, managementUrl, db: shop.db });
  for (const query of [undefined, place]) {
    for (const list of ["jobs", "actions"]) {
      const { status, json } = await stranger.call("GET", `/api/${list}?${new URLSearchParams(query)}`);
      // Naming a vhost that the service does not cover may also be refused.
      if (!(query && status === 404)) expect.soft(json[list], list).toEqual([]);
    }
  }
  const routes = [
    ...["", "/messages", "/events"].map((route) => `GET /api/jobs/${finished.id}${route}`),
    ...["start", "pause", "resume", "cancel"].map((route) => `POST /api/jobs/${planned.id}/${route}`),
    `GET /api/actions/${actionId}/messages`,
    `POST /api/discards/${actionId}/undo`,
  ];
  for (const route of routes) expect.soft((await stranger.call(...route.split(" "))).status, route).toBe(404);

  expect((await api.get(`/api/jobs/${planned.id}`)).state).toBe("planned");
  expect((await api.get("/api/jobs")).jobs[0].id).toBe(finished.id);
  expect((await api.get(`/api/actions/${actionId}/messages`)).messages).toMatchObject([{ messageId: "b" }]);
  expect(await shop.outcome()).toEqual({ sent: ["a"], left: ["c"] });
});

describe.each(DRIVERS)("two failures with one group id, through $name", (driver) => {
  // As an Error in "orders", both texts hash to this id. They were found by trying words until two collided.
  const group = "21b2a3e5";
  const [ONE, OTHER] = ["no such product hqgj", "no such product lphv"];
  const type = { "lazaret-error-type": "Error" };
  // The other failure comes last, so that an operation which acts as it reads has moved some before it meets that.
  const letters = [..."abcdef"].map((id) => deadLetter(id, id === "f" ? OTHER : ONE, type));
  const operations = driver === watchedService ? (["replay"] as const) : (["replay", "discard"] as const);

  test.each(operations)("a %s of that group is refused", async (operation) => {
    const shop = await shopWith(driver.store, letters);
    await expect(driver[operation](shop, { group })).rejects.toThrow(/^Refused: (?!409).*two different failures/s);
    expect(await shop.outcome()).toEqual({ sent: [], left: [..."abcdef"] });
  });

  test("the id still selects both, and a filter that narrows it to one lets that go", async () => {
    const shop = await shopWith(driver.store, letters);
    expect(await driver.select(shop, { group })).toEqual([..."abcdef"]);
    await driver.replay(shop, { group, search: OTHER });
    expect(await shop.outcome()).toEqual({ sent: ["f"], left: [..."abcde"] });
  });

  if (driver === watchedService) return;
  test("a discard that is narrowed to one of them works", async () => {
    const shop = await shopWith(driver.store, letters);
    await driver.discard(shop, { group, search: ONE });
    expect(await shop.outcome()).toEqual({ sent: [], left: ["f"] });
  });
});

slowTest("peek says so when there are more groups than it counts", async () => {
  // Digits would be folded into one group, so each number is spelt in letters.
  const word = (n: number) => String(n).replace(/\d/g, (digit) => "ghijklmnop"[Number(digit)]);
  const letters = Array.from({ length: 10_001 }, (_, n) => deadLetter(`m${n}`, `no such product ${word(n)}`));
  const { code, stdout } = await cli(["peek", DLQ], (await shopWith("queue", letters)).access);
  const summary = stdout.slice(stdout.lastIndexOf("┘"));
  expect(code).toBe(0);
  expect(summary).toContain("more than 10,000 groups");
  expect(summary).toMatch(/only.*10,000.*counted|counted only.*10,000/is);
});
