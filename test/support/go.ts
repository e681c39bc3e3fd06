import { execFile } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { cacheFolder, installOnce } from "../../src/demo/broker/cache.js";
import { unpackDebian } from "./debian.js";
import { tempFolder } from "./folder.js";

const run = promisify(execFile);

/** Unpacks Debian's Go and amqp091-go into `prefix`. */
function unpackGo(prefix: string) {
  return unpackDebian(prefix, async (apt) => {
    const go = /golang-[\d.]+(?=-go)/.exec((await apt("apt-cache", "depends", "golang-go")).stdout)?.[0];
    return [`${go}-go`, `${go}-src`, "golang-github-rabbitmq-amqp091-go-dev"];
  });
}

/** Builds the `main.go` in `folder`, and gives the path of the program. */
export async function buildGo(folder: string) {
  const prefix = await installOnce(cacheFolder(), "go-debian", unpackGo);
  const root = join(prefix, "usr/lib", readdirSync(join(prefix, "usr/lib")).find((name) => /^go-/.test(name)) ?? "");
  const program = join(tempFolder(), "consumer");
  const paths = { GOROOT: root, GOPATH: join(prefix, "usr/share/gocode"), GOCACHE: join(prefix, "build") };
  const env = { ...process.env, ...paths, GO111MODULE: "off", CGO_ENABLED: "0" };
  await run(join(root, "bin/go"), ["build", "-o", program, "main.go"], { cwd: folder, env });
  return program;
}
