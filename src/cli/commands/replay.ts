import { InvalidArgumentError } from "commander";
import { checkTimer } from "../../consumer/options.js";
import type { JobControls } from "../../jobs/send.js";
import type { ReplayReport, ReplayTo } from "../../operations/replay/engine.js";
import { passes } from "../../operations/replay/verdict.js";
import { type ArchiveOptions, addArchiveOptions, shelfOf, withArchive } from "../archive.js";
import type { CliCommand } from "../command.js";
import { ask, checkCanConfirm, confirm, yesOption } from "../confirm.js";
import type { CommandContext } from "../context.js";
import { EXIT, type ExitCode } from "../exit.js";
import { messages } from "../figures.js";
import { note, print, printJson, warn } from "../output.js";
import { withProgress } from "../progress.js";
import { canariesText, replayText } from "../replay-text.js";
import { type Proposal, queueReplayer, type Replayer, withArchiveReplayer } from "../replayer.js";
import { addSelectionOptions, parseCount, type SelectionOptions } from "../selection.js";

interface Options extends SelectionOptions, ArchiveOptions {
  to?: ReplayTo;
  dryRun?: boolean;
  canary?: boolean;
  canaryWait?: string;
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
    addArchiveOptions(addSelectionOptions(program))
      .option("--to <where>", '"queue:NAME", or "original" for the original exchange and every queue on it', parseTo)
      .option("--dry-run", "show what would be replayed, and send nothing")
      .option("--canary", "send one message of each group first, and the rest of a group only if that one passes")
      .option("--no-canary", "do not offer that when asking")
      .option("--canary-wait <duration>", "how long to wait for a canary (default: the target's retries, and a margin)")
      .option(
        "--rate <count>",
        "the most messages a second, or as in 30/m; it stops when too many die again",
        parseRate,
      )
      .option("--max-deaths <count>", "stop when so many have died again (with --rate: 10 and a fifth)", parseCount)
      .option("--edit-body", "reset a framework's counters inside the body, and unwrap its error envelope")
      .option("--allow-key-change", "without rights to the replay exchange, send even if a second death may be lost")
      .addOption(yesOption());
  },
  examples: [
    "lazaret replay orders.dlq --dry-run",
    "lazaret replay orders.dlq --group 3fa94c1e --canary --rate 50",
    `lazaret replay orders.dlq --where 'failure.errorType == "TimeoutError"' --since 2h --limit 10`,
    "lazaret replay orders.dlq --archived --db lazaret.db --canary",
    "lazaret replay EasyNetQ_Default_Error_Queue --edit-body",
    "lazaret replay orders.dlq --to queue:orders.v2 --yes --json",
  ],

  async run([queue = ""], options, context) {
    const { where, search, group, since, limit, to, canaryWait, rate, maxDeaths, allowKeyChange, editBody } = options;
    const canaryWaitMs = canaryWait === undefined ? undefined : checkTimer(canaryWait, "--canary-wait");
    const canary = options.canary ?? (canaryWait === undefined ? undefined : true);
    const selection = { where, search, group, since, limit };
    const request = { queue, selection, to, canary, canaryWaitMs, rate, maxDeaths, allowKeyChange, editBody };
    const work = (replayer: Replayer): Promise<ExitCode> => converse(replayer, { ...options, canary }, context);
    if (!options.archived) return work(await queueReplayer(context, request));
    const { vhost } = shelfOf(context, queue, options);
    return withArchive(options.db, (archive) => withArchiveReplayer(archive, context, { ...request, vhost }, work));
  },
};

async function converse(
  replayer: Replayer,
  { yes, dryRun, canary }: Options,
  context: CommandContext,
): Promise<ExitCode> {
  if (yes && !dryRun) return finish(await sending(context, replayer.atOnce), context);
  if (!dryRun) checkCanConfirm(yes);
  const plan = await withProgress("Reading", context, replayer.plan);
  const planned = plan.report;
  if (dryRun) return finish(planned, context);
  if (plan.sendable === 0 || context.signal.aborted) return finish(planned, context, planned.selected > 0);

  warn(planned.warnings);
  note(replayText(planned));
  const agreed = await agree(plan, canary, context.signal);
  if (!agreed) {
    note("Nothing was replayed.");
    if (context.json) printJson(planned);
    return EXIT.undone;
  }
  const report = await sending(context, (controls) => plan.execute(agreed.canary, controls));
  return finish(report, context);
}

/** How the person wants the plan carried out, or `undefined` if they do not. */
async function agree(
  plan: Proposal,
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
  work: (controls: JobControls) => Promise<ReplayReport>,
): Promise<ReplayReport> {
  return withProgress("Replaying", context, (controls) =>
    work({
      ...controls,
      onCanaries(canaries) {
        controls.endProgress();
        note(canariesText(canaries));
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
  report: ReplayReport,
  { json }: CommandContext,
  isUndone = !report.dryRun && report.replayed < report.selected,
): ExitCode {
  warn(report.warnings);
  if (json) printJson(report);
  else
    print(
      [
        replayText(report),
        ...(report.dryRun && report.canaries.length > 0 ? [canariesText(report.canaries)] : []),
      ].join("\n"),
    );
  const canariesPassed = report.dryRun || report.canaries.every(({ verdict }) => verdict !== null && passes(verdict));
  return isUndone || !canariesPassed || report.stopped !== null ? EXIT.undone : EXIT.done;
}
