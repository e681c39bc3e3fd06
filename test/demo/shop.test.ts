import { readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { cli, startCli } from "../support/cli.js";
import { tempFolder } from "../support/folder.js";
import { slowTest } from "../support/slow.js";
import { until } from "../support/until.js";
import { vhost } from "../support/vhost.js";

const PATIENCE_MS = 90_000;

/** Signs in as a browser does with the link, and gives a way to call the API with that session. */
async function signIn(link: string) {
  const [url, token] = link.split("/#/sign-in?token=");
  const session = await fetch(`${url}/api/session`, { method: "POST", headers: { authorization: `Bearer ${token}` } });
  const { role, csrfToken } = await session.json();
  expect(role).toBe("operator");
  const headers = { cookie: session.headers.getSetCookie()[0].split(";")[0], "x-csrf-token": csrfToken };
  return async (path: string, body?: unknown) => {
    const response = await fetch(`${url}/api/${path}`, {
      headers: { ...headers, "content-type": "application/json" },
      ...(body !== undefined && { method: "POST", body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${path}: ${response.status} ${await response.text()}`);
    return response.json();
  };
}

slowTest(
  "the shop leaves things to fix and replay through the link, and nothing behind",
  {
    timeout: 300_000,
  },
  async () => {
    const v = await vhost();
    await v.ch.assertQueue("mine.dlq");
    v.ch.sendToQueue("mine.dlq", Buffer.from("mine"));
    await v.ch.waitForConfirms();
    const url = await v.user({ tags: "monitoring" });
    const temp = tempFolder();
    const demo = startCli(["demo", "--url", url, "--management-url", v.managementUrl], { env: { TMPDIR: temp } });
    await until(() => demo.stdout.includes("Press Ctrl-C") || demo.child.exitCode !== null, "the link", PATIENCE_MS);
    expect(demo.stdout, demo.stderr).toContain("simulated");
    const link = /http:\/\/127\.0\.0\.1:\d+\/#\/sign-in\?token=\S+/.exec(demo.stdout)?.[0] ?? "";
    const prefix = /(\S+)payments\.dlq/.exec(demo.stdout)?.[1];
    const api = await signIn(link);

    const groupOf = (dlq: string, errorType: string | null, least: number) =>
      until(
        async () => {
          const { groups } = await api(`groups?queue=${prefix}${dlq}`);
          return groups.find((group) => group.errorType === errorType && group.count >= least);
        },
        `${least} of ${errorType} in ${dlq}`,
        PATIENCE_MS,
      );
    const firstOf = async (dlq: string, group: { id: string }) =>
      api(`messages/${(await api(`messages?queue=${prefix}${dlq}&group=${group.id}&limit=1`)).messages[0].id}`);
    const jobWhen = (id: string, met: (job) => unknown) =>
      until(() => api(`jobs/${id}`).then((job) => met(job) && job), `job ${id}: ${met}`, PATIENCE_MS);
    const start = async (dlq: string, selection: object, pace = {}) => {
      const { id } = await api("jobs", { queue: prefix + dlq, selection, ...pace });
      await jobWhen(id, ({ state }) => state === "planned");
      return (await api(`jobs/${id}/start`, {})).id;
    };
    const replay = async (dlq: string, selection: object) =>
      (await jobWhen(await start(dlq, selection), ({ finishedAt }) => finishedAt)).report;

    const outage = await groupOf("payments.dlq", "GatewayError", 140);
    const miscoded = await groupOf("shipments.dlq", "PermanentError", 4);
    // One more than the backlog has: the live consumers add to its groups.
    const carrier = await groupOf("shipments.dlq", "CarrierError", 24);
    const closed = await groupOf("billing.ledger.dlq", "java.lang.IllegalStateException", 47);
    const timeouts = await groupOf("reserve-stock_error", "System.TimeoutException", 31);
    const rejected = await groupOf("invoices.dlq", null, 84);
    expect((await api(`why?queue=${prefix}invoices.dlq&group=${rejected.id}`)).groups[0].factors).toMatchObject([
      { where: 'body.currency == "CHF"' },
      { text: expect.stringContaining("have no body.customer.address") },
    ]);
    expect(outage.histogram.filter(Boolean).length).toBeGreaterThan(1);
    expect(await firstOf("billing.ledger.dlq", closed)).toMatchObject({
      dialect: "spring-cloud-stream",
      body: { text: expect.stringMatching(/"entryId":\d{19},/) },
    });
    expect(await firstOf("reserve-stock_error", timeouts)).toMatchObject({ dialect: "masstransit" });

    const { id, body } = await firstOf("shipments.dlq", miscoded);
    await api(`messages/${id}/edit`, { body: { text: body.text.replace('"UK"', '"GB"') } });
    const [fixed, edited, broken] = await Promise.all([
      replay("payments.dlq", { group: outage.id }),
      replay("shipments.dlq", { ids: [id] }),
      replay("shipments.dlq", { group: carrier.id }),
    ]);
    expect(fixed).toMatchObject({ canary: "succeeded", replayed: 140 });
    expect(edited).toMatchObject({ canary: "succeeded", replayed: 1 });
    expect(broken).toMatchObject({ canary: "died-again", replayed: 1 });

    const queues = await until(async () => {
      const listed = (await api("queues")).queues;
      const openIn = (dlq: string) => listed.find(({ name }) => name === prefix + dlq).open;
      return openIn("payments.dlq") === 0 && openIn("emails.dlq") >= 9 && listed;
    }, "an empty payments.dlq, and the parked emails");
    expect(
      queues
        .filter(({ archived }) => archived)
        .map(({ name }) => name)
        .sort(),
    ).toEqual(
      ["billing.ledger.dlq", "invoices.dlq", "payments.dlq", "reserve-stock_error", "shipments.dlq"].map(
        (name) => prefix + name,
      ),
    );
    const look = await api("looks", { queue: `${prefix}emails.dlq` });
    const [email] = (await api(`messages?queue=${prefix}emails.dlq&look=${look.id}`)).messages;
    expect(await api(`messages/${email.id}`)).toMatchObject({
      failure: { failedQueue: `${prefix}emails`, reason: "rejected" },
      body: { gzip: true, kind: "json" },
    });
    const errors = (await api("audit")).findings.filter(
      ({ severity, queue }) => severity === "error" && queue.startsWith(prefix),
    );
    expect(errors).toMatchObject([{ rule: "dlx-routes-nowhere", queue: `${prefix}analytics` }]);

    // Stopped while a canary is awaited, for which the service keeps a queue in the broker.
    const waiting = await start("reserve-stock_error", { group: timeouts.id }, { canaryWaitMs: 600_000 });
    await jobWhen(waiting, ({ canaries }) => canaries[0]?.sentAt);
    demo.child.kill("SIGTERM");
    const { code, stdout, stderr } = await demo.done;
    expect(code, stderr).toBe(0);
    expect(stderr).not.toContain("Warning");
    expect(stdout + stderr).not.toContain(new URL(url).password);
    expect(readdirSync(temp)).toEqual([]);
    await expect(fetch(link)).rejects.toThrow();
    const objects = [...(await v.api("GET", `/queues/${v.name}`)), ...(await v.api("GET", `/exchanges/${v.name}`))];
    expect(objects.map(({ name }) => name).filter((name) => !/^(amq\.|$)/.test(name))).toEqual(["mine.dlq"]);
    expect((await v.drain("mine.dlq")).map(({ fields }) => fields.redelivered)).toEqual([false]);
  },
);

test.each([
  ["--port", "65536"],
  ["--port", "8080", "--once"],
])("it refuses %s %s before it starts", async (...args) => {
  expect(await cli(["demo", ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining("--port") });
});
