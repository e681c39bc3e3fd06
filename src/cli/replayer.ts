import type { Archive } from "../archive/database.js";
import type { JobPlan, JobRequest } from "../jobs/job.js";
import type { JobControls } from "../jobs/send.js";
import { compileFilter } from "../operations/filter/filter.js";
import { checkFew, executeReplay, planReplay, type ReplayReport, replay } from "../operations/replay/engine.js";
import { plannedReport } from "../operations/replay/send-canaries.js";
import { cliActor } from "./archive.js";
import type { CommandContext } from "./context.js";

export type CommandRequest = Omit<JobRequest, "vhost" | "from">;

export interface Proposal extends JobPlan {
  execute(canary: boolean | undefined, controls: JobControls): Promise<ReplayReport>;
}

/** What the replay command needs of a queue or of the archive. Call one of the two, once. */
export interface Replayer {
  plan(controls: JobControls): Promise<Proposal>;
  /** For where nobody is asked. */
  atOnce(controls: JobControls): Promise<ReplayReport>;
}

export async function queueReplayer(
  context: CommandContext,
  { selection: options, ...rest }: CommandRequest,
): Promise<Replayer> {
  const selection = await compileFilter(options, rest.queue);
  const request = { ...rest, limit: options.limit, where: selection.selects };
  const checked = (report: ReplayReport): ReplayReport => {
    if (report.stopped === null) selection.assertDecided();
    return { ...report, warnings: [...selection.warnings(), ...report.warnings] };
  };
  return {
    atOnce: async (controls) => checked(await replay(context, request, controls)),
    async plan(controls) {
      const plan = await planReplay(context, request, controls);
      return {
        report: checked(plan.report),
        sendable: plan.sendable,
        canaries: plan.canaries?.map(plannedReport) ?? null,
        execute: async (canary, controls) =>
          checked(await executeReplay(context, { ...plan, request: { ...request, canary } }, controls)),
      };
    },
  };
}

/** Gives `work` a replayer whose plan is a job, and removes that job if it was never started. */
export async function withArchiveReplayer<T>(
  archive: Archive,
  context: CommandContext,
  request: CommandRequest & { vhost: string },
  work: (replayer: Replayer) => Promise<T>,
): Promise<T> {
  const { AttendedJob } = await import("../jobs/foreground.js");
  const job = await AttendedJob.create(archive, context, { ...request, from: "archive" }, cliActor());
  const plan = async (controls: JobControls): Promise<Proposal> => {
    const planned = await job.plan(controls);
    if (request.canary) checkFew(planned.canaries);
    return {
      ...planned,
      async execute(canary, controls) {
        const report = await job.execute({ canary }, controls);
        return { ...report, warnings: [...new Set([...planned.report.warnings, ...report.warnings])] };
      },
    };
  };
  try {
    return await work({ plan, atOnce: async (controls) => (await plan(controls)).execute(request.canary, controls) });
  } finally {
    await job.close();
  }
}
