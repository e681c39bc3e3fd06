import { Command } from "commander";
import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { command as why } from "../../src/cli/commands/why.js";
import { addCommonOptions } from "../../src/cli/context.js";
import { serverOf } from "../../src/cli/server-options.js";

beforeEach(() => void vi.stubEnv("LAZARET_TOKEN", "secret-token\r\n").stubEnv("LAZARET_SERVER", undefined));
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

/** It only parses, and connects to nothing. */
function parse(...args: string[]) {
  const command = new Command();
  why.configure(command);
  addCommonOptions(command);
  return serverOf(command.parse(["dlq", ...args], { from: "user" }));
}

const SERVER = ["--server", "https://ops.example/lazaret/"];

test("the service's URL keeps its prefix, and the variables for a broker or an archive are no conflict", () => {
  vi.stubEnv("AMQP_URL", "amqp://broker.example").stubEnv("LAZARET_DB", "other.db");
  const expected = { url: "https://ops.example/lazaret", token: "secret-token", vhost: "shop" };
  expect(parse(...SERVER, "--vhost", "shop")).toEqual(expected);
});

test.for(["--url x", "--management-url x", "--db x", "--config x", "--no-keep", "--file x", "--baseline 1s"])(
  "%s is refused by its name",
  (given) => {
    const args = given.split(" ");
    expect(() => parse(...SERVER, ...args)).toThrow(`${args[0]} cannot go with --server`);
  },
);

test.for(["", "secret", "ftp://secret", "https://me:secret@ops.example", "https://ops.example/#/sign-in?token=secret"])(
  "the URL %j is refused, and not quoted",
  (url) => expect(() => parse("--server", url)).toThrow(/^--server (?!.*secret)/),
);

test.for([undefined, " ", "two secrets"])("the token %j is refused, and not quoted", (token) => {
  vi.stubEnv("LAZARET_TOKEN", token);
  expect(() => parse(...SERVER)).toThrow(/^(?!.*secret).*LAZARET_TOKEN/);
});

test("--vhost needs --server", () => expect(() => parse("--vhost", "shop")).toThrow("--vhost goes with --server"));

test.for([
  ["http://ops.example", 1],
  ["http://127.0.0.1.example", 1],
  ["http://localhost:8080", 0],
  ["http://[::1]", 0],
  ["https://ops.example", 0],
] as const)("%s gets %i warnings of plain HTTP", ([url, count]) => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  parse("--server", url);
  expect(write.mock.calls.filter(([text]) => String(text).includes("unencrypted"))).toHaveLength(count);
});
