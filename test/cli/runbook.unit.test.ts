import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { runbookMarkdown } from "../../src/cli/runbook-text.js";
import { runbookOf } from "../../src/provision/runbook.js";
import { modelOf, QUORUM, toDlx } from "../operations/models.js";

const ADDRESS = { scheme: "amqp", host: "mq:5672", user: "ops", managementUrl: "http://mq:15672" };
const markdownOf = (queues) => runbookMarkdown([runbookOf(modelOf({ queues }))], ADDRESS);

test("says where each queue's failures go, and what is lost", () => {
  const markdown = markdownOf({
    ...{ a: toDlx("", "dead"), bare: {}, dead: QUORUM, loop: toDlx("", "wait") },
    wait: { "x-message-ttl": 9, ...toDlx("", "loop") },
  });
  expect(markdown).toContain("Its failures go to `dead`.");
  expect(markdown).toContain("**Dead letters are lost:** `bare` has no dead-letter exchange.");
  expect(markdown).toContain("On the way they wait in `wait`.");
  expect(markdown).toContain("look 21 destroys a message");
  expect(markdown).toContain("lazaret archive dead --db lazaret.db");
});

test.each(["it's $(echo x) `echo y`; *", "--yes", "a\n```\n# b\u001b[2Jé\u202e", "<b>[x](y)|\\"])(
  "the name %j reaches the command as it is, and stays out of the markup",
  (name) => {
    const dlq = `${name}.dlq`;
    const markdown = markdownOf({ work: toDlx("", dlq), [dlq]: {} });
    const peek = markdown.split("\n").find((line) => line.startsWith("lazaret peek"));
    const words = execFileSync("bash", ["-c", `lazaret() { printf '%s\\0' "$@"; }\n${peek}`], { encoding: "utf8" });
    expect(words.split("\0").slice(0, -1)).toEqual(["peek", ...(name.startsWith("-") ? ["--"] : []), dlq]);
    const prose = markdown.replace(/^```sh\n.*?\n```$/gms, "").replace(/(?<!`)(`+)(?!`).+?(?<!`)\1(?!`)/g, "");
    expect(prose).not.toMatch(/dlq|echo|[`<[]/);
  },
);
