import { once } from "node:events";
import type { Logger } from "pino";
import { followGeneratedKey, type TokenHash } from "../auth/tokens.js";
import { messageOf } from "../errors.js";
import { runRules } from "../jobs/rules/run.js";
import type { Parts } from "./parts.js";
import { keepRetention } from "./retention.js";

/** The work that no request waits for. */
export interface Background {
  /** The stored alerts have been read. */
  ready: Promise<void>;
  /** For each task, by its name: it has ended, and settled what it held. */
  ended: ReadonlyMap<string, Promise<unknown>>;
}

/**
 * Runs the parts' tasks until `parts.replaced` aborts. After a reload, each begins when the same task of `previous` has
 * ended, so that no alert is sent twice and no job has two workers, and a task that is slow to end holds up no other.
 */
export function runInBackground(
  parts: Parts,
  generated: TokenHash | undefined,
  log: Logger,
  previous?: Background,
): Background {
  const { archive, config, alerts, jobs, monitor, cold, rules, replaced: signal } = parts;
  const over = signal.aborted ? Promise.resolve() : once(signal, "abort");
  let onReady = (): void => {};
  const ready = new Promise<void>((resolve) => {
    onReady = resolve;
  });
  const untilOver = async (
    part: { start(): unknown; close(): Promise<void> },
    onStarted?: () => void,
  ): Promise<void> => {
    await part.start();
    onStarted?.();
    await over;
    await part.close();
  };
  const tasks: Record<string, () => unknown> = {
    alerts: () => untilOver(alerts, onReady),
    jobs: () => untilOver(jobs),
    retention: () => keepRetention(archive, config.retention, cold.destinations, log, signal),
    rules: () =>
      runRules(rules.context, jobs, signal, (error) => log.error(`A replay rule met an error: ${messageOf(error)}`)),
    cold: () => cold.run(signal),
    token: () => generated && archive.kind === "postgres" && followGeneratedKey(archive, generated, signal),
  };
  const ended = new Map<string, Promise<unknown>>();
  for (const [name, task] of Object.entries(tasks)) {
    ended.set(
      name,
      Promise.resolve(previous?.ended.get(name)).then(() => signal.aborted || task()),
    );
  }
  // A monitor only reads, so it need not wait for one that is stuck on a silent broker.
  ended.set("monitor", Promise.all([previous?.ended.get("monitor"), untilOver(monitor)]));
  return { ready: Promise.race([ready, over.then(() => {})]), ended };
}
