import { InvalidArgumentError } from "commander";
import { checkTimer } from "../../consumer/options.js";
import { LazaretError } from "../../errors.js";
import type { Selection } from "../../operations/filter/filter.js";
import type { ReplayRequest } from "../../operations/operations.js";
import type { ReplayControls } from "../../operations/replay/engine.js";
import type { PlannedReplay } from "../../operations/replay/from-queue.js";
import type { ReplayReport } from "../../operations/replay/report.js";
import type { ReplayTo } from "../../operations/replay/request.js";
import { passes } from "../../operations/replay/verdict.js";
import { type ArchiveOptions, addArchiveOptions, addLogOptions, requestOf } from "../archive.js";
import type { Backend } from "../backend.js";
import type { CliCommand } from "../command.js";
import { ask, checkCanConfirm, confirm, yesOption } from "../confirm.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode } from "../exit.js";
import { messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { note, print, printJson, warn } from "../output.js";
import { withProgress } from "../progress.js";
import { canariesText, replayText } from "../replay-text.js";
import { addSelectionOptions, parseCount } from "../selection.js";
import { addServerOptions } from "../server-options.js";
import { withBackend } from "../with-backend.js";

interface Options extends Selection, ArchiveOptions {
  to?: ReplayTo;
  dryRun?: boolean;
  canary?: boolean;
  canaryWait?: string;
  groupBy?: string;
  rate?: number;
  maxDeaths?: number;
  allowKeyChange?: boolean;
  editBody?: boolean;
  yes?: boolean;
}

const SECONDS = { s: 1, m: 60, h: 3600 };

export const command: CliCommand<Options> = {
  configure(program) {
    program
      .description(
        "Sends each dead letter back to the queue that it failed in, and to no other, with its routing key. " +
          "A message that cannot go stays, and is reported.",
      )
      .argument("<queue>", "the dead-letter queue");
    addArchiveOptions(addLogOptions(addSelectionOptions(program)))
      .option("--to <where>", '"queue:NAME", or "original" for the original exchange and every queue on it', parseTo)
      .option("--dry-run", "show what would be replayed, and send nothing")
      .option("--canary", "send one message of each group first, and the rest of a group only if that one passes")
      .option("--group-by <expression>", "send a canary for each value of this CEL expression in each group")
      .option("--no-canary", "do not offer that when asking")
      .option(
        "--canary-wait <duration>",
        "send canaries, and wait this long for each (default: the target's retries, and a margin)",
      )
      .option(
        "--rate <count>",
        "the most messages a second, or as in 30/m; it stops when too many die again",
        parseRate,
      )
      .option("--max-deaths <count>", "stop when so many have died again (with --rate: 10 and a fifth)", parseCount)
      .option("--edit-body", "reset a framework's counters inside the body, and unwrap its error envelope")
      .option("--allow-key-change", "without rights to the replay exchange, send even if a second death may be lost")
      .addOption(yesOption());
    addServerOptions(program);
  },
  examples: [
    "lazaret replay orders.dlq --dry-run",
    "lazaret replay orders.dlq --group 3fa94c1e --canary --rate 50",
    `lazaret replay orders.dlq --where 'failure.errorType == "TimeoutError"' --since 2h --limit 10`,
    "lazaret replay orders.dlq --archived --db lazaret.db --canary",
    "lazaret replay EasyNetQ_Default_Error_Queue --edit-body",
    "lazaret replay orders.dlq --to queue:orders.v2 --yes --json",
  ],

  run([queue = ""], options, context) {
    const { to, groupBy, canaryWait, rate, maxDeaths, allowKeyChange, editBody } = options;
    const canaryWaitMs = canaryWait === undefined ? undefined : checkTimer(canaryWait, "--canary-wait");
    const canary = options.canary ?? (canaryWait === undefined && groupBy === undefined ? undefined : true);
    if (groupBy !== undefined && !canary) {
      throw new LazaretError("INVALID_INPUT", "--group-by chooses the canaries, so it cannot go with --no-canary.");
    }
    const how = { to, groupBy, canary, canaryWaitMs, rate, maxDeaths, allowKeyChange, editBody };
    const request = { ...requestOf(context, queue, options), ...how };
    return withBackend(context, options, (backend) => replay(backend, request, options, context));
  },
};

async function replay(
  backend: Backend,
  request: ReplayRequest,
  { yes, dryRun }: Options,
  context: CommandContext,
): Promise<ExitCode> {
  if (yes && !dryRun) return finish(await sending(context, (controls) => backend.replay(request, controls)), context);
  if (!dryRun) checkCanConfirm(yes);
  if (!dryRun) backend.checkChange?.(request);
  const plan = await withProgress("Reading", context, (controls) => backend.planReplay(request, controls));
  try {
    return dryRun ? finish(plan.report, context) : await askAndReplay(plan, request.canary, context);
  } finally {
    await plan.close();
  }
}

async function askAndReplay(
  plan: PlannedReplay,
  canary: boolean | undefined,
  context: CommandContext,
): Promise<ExitCode> {
  const planned = withFlags(plan.report);
  if (plan.sendable === 0 || context.signal.aborted) return finish(planned, context, planned.selected > 0);

  warn(planned.warnings);
  note(replayText(planned));
  const agreed = await agree(plan, canary, context.signal);
  if (!agreed) {
    note("Nothing was replayed.");
    if (context.json) printJson(planned);
    return EXIT.undone;
  }
  const report = await sending(context, (controls) => plan.execute(agreed, controls));
  return finish(report, context);
}

/** How the person wants the plan carried out, or `undefined` if they do not. */
async function agree(
  plan: PlannedReplay,
  canary: boolean | undefined,
  signal: AbortSignal,
): Promise<{ canary: boolean | undefined } | undefined> {
  const canaries = plan.canaries ?? [];
  const isOffered = canary === undefined && canaries.length > 0 && plan.sendable > canaries.length;
  if (isOffered || canary) note(canariesText(canaries));
  const question = `Replay ${messages(plan.sendable)}?`;
  if (!isOffered) return (await confirm(question, { signal })) ? { canary } : undefined;
  const answer = (await ask(`${question} [y]es, one of each group first / [a]ll at once / [N]o`, signal)) ?? "";
  return /^(y|yes|a|all)$/.test(answer) ? { canary: answer.startsWith("y") } : undefined;
}

function sending(
  context: CommandContext,
  work: (controls: ReplayControls) => Promise<ReplayReport>,
): Promise<ReplayReport> {
  return withProgress("Replaying", context, (controls) =>
    work({
      ...controls,
      onCanaries(canaries) {
        controls.endProgress();
        note(canariesText(withFlags(canaries)));
      },
    }),
  );
}

function parseTo(text: string): ReplayTo {
  if (text === "original") return text;
  if (/^queue:./s.test(text)) return { queue: text.slice("queue:".length) };
  throw new InvalidArgumentError('Write "original" or "queue:NAME".');
}

function parseRate(text: string): number {
  const [, count, unit = "s"] = /^(\d+(?:\.\d+)?)(?:\/([smh]))?$/.exec(text) ?? [];
  if (Number(count) > 0) return Number(count) / SECONDS[unit as keyof typeof SECONDS];
  throw new InvalidArgumentError("Write messages a second, such as 50 or 0.5, or a rate such as 30/m.");
}

function finish(
  result: ReplayReport,
  { json }: CommandContext,
  isUndone = !result.dryRun && result.replayed < result.selected,
): ExitCode {
  const report = withFlags(result);
  const { dryRun, canaries } = report;
  warn(report.warnings);
  if (json) printJson(report);
  else print(replayText(report) + (dryRun && canaries.length > 0 ? `\n${canariesText(canaries)}` : ""));
  const canariesPassed = dryRun || canaries.every(({ verdict }) => verdict !== null && passes(verdict));
  return isUndone || !canariesPassed || report.stopped !== null ? EXIT.undone : EXIT.done;
}
