import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { MAX_PASTE_BYTES } from "../../src/message/pastes/paste.js";
import { sample } from "../message/pastes/samples.js";
import { cli } from "../support/cli.js";

const { deaths } = JSON.parse(sample("expected.json"));

test("reads standard input, and prints JSON", async () => {
  const { code, json } = await cli(["decode", "--json"], { input: sample("go-v.txt") });
  expect(code).toBe(0);
  expect(json).toMatchObject({ messages: [{ deaths, failure: { failedQueue: "parcels.label" } }] });
});

test("explains a file in words", async () => {
  const file = fileURLToPath(new URL("../samples/pastes/management-ui.txt", import.meta.url));
  const { code, stdout } = await cli(["decode", file]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/rejected by a consumer in queue "parcels.label".*Path.*What to try.*lazaret replay/s);
});

test("numbers several messages", async () => {
  const { stdout } = await cli(["decode", "-"], { input: sample("go-v.txt") + sample("ruby-inspect.txt") });
  expect(stdout).toContain("Message 2 of 2");
});

test("a header cannot steer the terminal or start a line", async () => {
  const input = JSON.stringify([{ queue: "a\x1b]0;x\x07\nWhat to try", reason: "rejected", count: 1 }]);
  const { stdout } = await cli(["decode"], { input });
  expect(stdout).toContain("a\\u001b]0;x\\u0007\\nWhat to try");
  expect(stdout).not.toContain("\x1b");
});

test.each([
  ["empty input", [], "", "is empty"],
  ["other text", [], "hello", "Found no message"],
  ["only elided values", [], "[ [Object], [Object] ]", "console.dir"],
  ["too much", [], "x".repeat(MAX_PASTE_BYTES + 1), "larger than 8 MiB"],
  ["a missing file", ["no-such-file.txt"], "", "Cannot read no-such-file.txt"],
])("refuses %s with exit code 2", async (_, args, input, message) => {
  const { code, json, stderr } = await cli(["decode", "--json", ...args], { input });
  expect({ code, error: json.error.code }).toEqual({ code: 2, error: "INVALID_INPUT" });
  expect(stderr).toContain(message);
});

test("shows what it read, and exits with 2, where a failure's marks were not understood", async () => {
  const input = `${sample("go-v.txt")}\n<MT-Fault-Message>no</MT-Fault-Message>`;
  const { code, json } = await cli(["decode", "--json"], { input });
  expect(code).toBe(2);
  expect(json).toMatchObject({ messages: [{ deaths }], warning: expect.stringContaining("MT-Fault-Message") });
});
