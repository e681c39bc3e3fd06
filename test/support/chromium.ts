import { existsSync, readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type LaunchOptions } from "playwright-core";
import { cacheFolder, installOnce } from "../../src/demo/broker/cache.js";
import { unpackDebian, withDependencies } from "./debian.js";

const PACKAGE = "chromium-headless-shell";
/** So that the browser itself asks nothing of the network. */
const ARGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** Starts `CHROMIUM_PATH`, or `chromium` on PATH, or else Debian's, which it unpacks into the cache without root. */
export async function launchChromium(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM_PATH || onPath.find((path) => existsSync(path));
  return chromium.launch({ args: ARGS, ...(executablePath ? { executablePath } : await debianChromium()) });
}

async function debianChromium(): Promise<LaunchOptions> {
  const prefix = await installOnce(cacheFolder(), `${PACKAGE}-debian`, unpack).catch((cause: unknown) => {
    throw new Error("Could not fetch Debian's Chromium. Install Chromium, and set CHROMIUM_PATH to it.", { cause });
  });
  const libraries = ["lib", "usr/lib"]
    .map((folder) => join(prefix, folder))
    .filter((folder) => existsSync(folder))
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)))
    .filter((folder) => folder.includes("-linux-"))
    .flatMap((folder) => [folder, join(folder, "pulseaudio")]);
  return {
    executablePath: join(prefix, "usr/lib/chromium", PACKAGE),
    env: { ...process.env, LD_LIBRARY_PATH: libraries.join(delimiter) },
  };
}

function unpack(prefix: string): Promise<void> {
  return unpackDebian(prefix, (apt) => withDependencies(apt, [PACKAGE, "chromium-common"]));
}
