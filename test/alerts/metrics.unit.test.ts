import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { MAX_QUEUES } from "../../src/server/metrics.js";
import { manyDlqs } from "./fixtures.js";
import { BUSY, scraper } from "./metrics-fixture.js";

test("metrics give the last poll, the same at every scrape, and no error text", async () => {
  const scrape = scraper();
  await scrape(BUSY);
  const text = await scrape(BUSY);
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'lazaret_open_dead_letters{vhost="/",queue="a.dlq",place="broker"} 2',
      'lazaret_open_dead_letters{vhost="/",queue="a.dlq",place="archive"} 3',
      'lazaret_stuck_dead_letters{vhost="/"} 4',
      'lazaret_unconsumed_messages{vhost="/"} 5',
      'lazaret_archived_messages_total{vhost="/",queue="a.dlq"} 7',
      'lazaret_alerts_firing{rule="open"} 2',
      "lazaret_archive_up 1",
    ]),
  );
  expect(text).not.toMatch(/TypeError|0badc0de|busy/);
});

test("an unknown count has no series", async () => {
  const scrape = scraper();
  await scrape(BUSY);
  const text = await scrape({ down: ["broker", "management", "archive"] });
  expect(text).not.toMatch(/^lazaret_(open|stuck|unconsumed)/m);
  expect(text).toContain('lazaret_broker_up{vhost="/"} 0');
});

test("queues past the cap are summed, and a named one keeps its series", async () => {
  const scrape = scraper();
  const first = await scrape({ queues: { ...manyDlqs(1000, 1), "q999.dlq": { messages: 2 } } });
  expect(first.match(/place="broker"/g)).toHaveLength(MAX_QUEUES + 1);
  expect(first).toContain(`queue="",place="broker"} ${1000 - MAX_QUEUES}`);
  const second = await scrape({ queues: { ...manyDlqs(1000, 5), "q999.dlq": { messages: 0 } } });
  expect(second).toContain('queue="q999.dlq",place="broker"} 0');
});

test("every metric that the example rules or the manual name exists, and the manual names them all", async () => {
  // Those of cold storage and of replay rules are checked where these are configured.
  const namesIn = (text: string) => [...new Set(text.match(/\blazaret_(?!cold_|rule_)\w+/g))].sort();
  const served = namesIn((await scraper()(BUSY)).replace(/^#.*/gm, ""));
  expect(served).toEqual(expect.arrayContaining(namesIn(readFileSync("examples/prometheus-rules.yaml", "utf8"))));
  expect(namesIn(readFileSync("docs/metrics.md", "utf8"))).toEqual(served);
});
