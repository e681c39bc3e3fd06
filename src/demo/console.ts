import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { configSchema } from "../server/config/config.js";
import { startService } from "../server/service.js";
import { deleteCanaryQueues } from "./canary-queues.js";
import type { Stage } from "./stage.js";

export interface ConsoleOptions {
  /** 0 takes a free one. */
  port: number;
  /** As the user gave it for their own broker. It may hold a password. */
  managementUrl?: string | undefined;
}

/** Runs the service on loopback while `work` lasts, with an archive that is removed afterwards. */
export async function withConsole(
  { broker, prefix, addresses }: Stage,
  dlqs: readonly { name: string; archived: boolean }[],
  { port, managementUrl, onProblem }: ConsoleOptions & { onProblem(problem: string): void },
  work: (signInLink: string) => Promise<void>,
): Promise<void> {
  const folder = await mkdtemp(join(tmpdir(), "lazaret-demo-"));
  const remove = (): void => rmSync(folder, { recursive: true, force: true });
  // A second Ctrl-C exits without unwinding.
  process.once("exit", remove);
  try {
    const db = join(folder, "archive.db");
    const token = randomBytes(24).toString("base64url");
    const named = (archived: boolean): string[] =>
      dlqs.filter((dlq) => dlq.archived === archived).map(({ name }) => name);
    const config = configSchema.parse({
      url: broker.url,
      managementUrl: addresses?.managementUrl ?? (managementUrl || undefined),
      vhosts: [{ archive: named(true), watch: named(false) }],
      db,
      retention: { closed: "2h", open: "12h", log: "12h" },
      pollInterval: "2s",
      port,
      tokens: [{ name: "demo", role: "operator", token }],
      logLevel: "error",
      // An alert peeks at its queue, which the demo must not do to the user's own.
      alerts: { rules: { open: { queues: [`${prefix}*`] } }, resolveAfter: "10s", storm: { max: 20 } },
    });
    const log = { write: (line: string): void => onProblem((JSON.parse(line) as { msg: string }).msg) };
    const service = await startService(config, { tls: broker.tls, log });
    try {
      await work(`${service.url}/#/sign-in?token=${token}`);
    } finally {
      await service.close();
      // A private broker goes as a whole.
      if (!addresses) await deleteCanaryQueues(broker, db);
    }
  } finally {
    process.off("exit", remove);
    remove();
  }
}
