import { LazaretError } from "../../errors.js";
import { Examined } from "../../message/examined.js";
import { Census, fingerprint } from "../../queue/fingerprint.js";
import type { BrokerAccess } from "../../queue/session.js";
import type { Letter, Source } from "../../queue/source.js";
import { type Canary, CanaryPicker, MAX_CANARIES } from "./canaries.js";
import type { ReplayTo } from "./destination.js";
import type { ReplayProgress } from "./pass.js";
import type { ReplayReport, SkipReason } from "./report.js";
import type { ReplayControls, ReplayRequest } from "./request.js";
import { ReplayRun } from "./run.js";
import { heldBack, plannedReport, sendCanaries } from "./send-canaries.js";
import { INTERRUPTED } from "./target.js";
import { passes } from "./verdict.js";

export type { ReplayControls, ReplayProgress, ReplayReport, ReplayRequest, ReplayTo };

/** What a replay would do. */
export interface ReplayPlan {
  readonly request: ReplayRequest;
  /** The report of a dry run. */
  readonly report: ReplayReport;
  /** How many of the selected messages would be sent. */
  readonly sendable: number;
  readonly selected: Census;
  /** How many selected messages each failure group has. */
  readonly groups: ReadonlyMap<string, number>;
  /** `undefined` where there are too many groups for canaries. */
  readonly canaries: readonly Canary[] | undefined;
}

export const GONE: SkipReason = { reason: "gone", detail: "It was planned, but has left the queue since." };

/** Replays what the queue holds now. A message that cannot go stays, and the report says why. */
export async function replay(
  broker: BrokerAccess,
  request: ReplayRequest,
  controls: ReplayControls = {},
): Promise<ReplayReport> {
  if (request.canary) return executeReplay(broker, await planReplay(broker, request, controls), controls);
  const { where: select = () => true, limit = Number.POSITIVE_INFINITY } = request;
  return ReplayRun.start(broker, { request, controls, dryRun: false }, (run) => run.pass({ select, limit }));
}

/** A dry run: it sends nothing and holds nothing afterwards. */
export async function planReplay(
  broker: BrokerAccess,
  request: ReplayRequest,
  controls: ReplayControls = {},
): Promise<ReplayPlan> {
  const selected = new Census();
  const onSelected = (letter: Letter): void => selected.add(fingerprint(letter));
  return { ...(await rehearse(broker, request, controls, { onSelected })), selected };
}

export interface Rehearsal {
  /** Default: the request's queue. */
  source?: Source;
  onSelected(letter: Letter, groupId: string): void;
  /** The message that was selected last can be sent. */
  onSendable?(groupId: string): void;
}

/** The dry run behind a plan. It keeps nothing for each message. */
export async function rehearse(
  broker: BrokerAccess,
  request: ReplayRequest,
  controls: ReplayControls,
  { source, onSelected, onSendable }: Rehearsal,
): Promise<Omit<ReplayPlan, "selected">> {
  const groups = new Map<string, number>();
  const picker = new CanaryPicker();
  let sendable = 0;
  let canaries: Canary[] = [];
  let latest: Examined;
  const report = await ReplayRun.start(broker, { request, controls, dryRun: true }, async (run) => {
    await run.pass({
      source,
      limit: request.limit ?? Number.POSITIVE_INFINITY,
      select(letter) {
        if (request.where && !request.where(letter)) return false;
        latest = new Examined(letter, request.queue);
        onSelected(letter, latest.group.id);
        groups.set(latest.group.id, (groups.get(latest.group.id) ?? 0) + 1);
        return true;
      },
      onWouldSend(_, destination) {
        sendable++;
        onSendable?.(latest.group.id);
        picker.offer(latest, destination);
      },
    });
    canaries = await picker.canaries(run.inspector, request.canaryWaitMs);
    if (request.canary)
      run.canaries.push(...checkFew(canaries.length > MAX_CANARIES ? undefined : canaries).map(plannedReport));
  });
  return {
    request,
    report,
    sendable,
    groups,
    canaries: canaries.length > MAX_CANARIES ? undefined : canaries,
  };
}

/** Replays the messages that `plan` selected, and none that have arrived since. */
export function executeReplay(
  broker: BrokerAccess,
  plan: ReplayPlan,
  controls: ReplayControls = {},
): Promise<ReplayReport> {
  const { request } = plan;
  const canaries = request.canary ? checkFew(plan.canaries) : [];
  const awaited = plan.selected.roll();
  return ReplayRun.start(broker, { request, controls, dryRun: false }, async (run) => {
    const { tally } = run;
    const counted = canaries.length > 0 && !controls.signal?.aborted ? await sendCanaries(run, canaries) : [];
    for (const { print } of counted) awaited.take(print);

    const stopped = new Set<string>();
    for (const { group, verdict } of run.canaries) {
      if (verdict === null || passes(verdict)) continue;
      stopped.add(group.id);
      const rest = (plan.groups.get(group.id) ?? 0) - counted.filter((canary) => canary.group === group).length;
      if (rest > 0) tally.skipped(heldBack(group.id, verdict), undefined, rest);
    }

    const remaining = (): number => plan.report.selected - tally.counts.selected;
    const goesOn = (letter: Letter): boolean =>
      stopped.size === 0 || !stopped.has(new Examined(letter, request.queue).group.id);
    if (remaining() > 0 && !controls.signal?.aborted) {
      await run.pass({ limit: remaining(), select: (letter) => goesOn(letter) && awaited.take(fingerprint(letter)) });
    }
    const wasStopped = controls.signal?.aborted || run.stopped !== null;
    if (remaining() > 0) tally.skipped(wasStopped ? INTERRUPTED : GONE, undefined, remaining());
  }).then((report) => ({ ...report, total: plan.report.total }));
}

/** Throws INVALID_INPUT where a plan had too many groups for canaries. */
export function checkFew<T>(canaries: readonly T[] | null | undefined): readonly T[] {
  if (canaries) return canaries;
  throw new LazaretError(
    "INVALID_INPUT",
    `The selection has more than ${MAX_CANARIES} failure groups, so one message of each would be no small trial. ` +
      "Nothing was replayed. Narrow it with --group, --where or --limit.",
  );
}
