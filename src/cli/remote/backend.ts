import type { SecureContextOptions } from "node:tls";
import { z } from "zod";
import { LONGEST_TIMER_MS } from "../../duration.js";
import { hasCode, LazaretError } from "../../errors.js";
import type { DiscardReport } from "../../operations/discard.js";
import type { ExportReport } from "../../operations/export.js";
import { inUtc } from "../../operations/filter/filter.js";
import type { FindRequest } from "../../operations/find.js";
import type { MessageRequest, ReplayRequest, WhyRequest } from "../../operations/operations.js";
import type { PeekReport } from "../../operations/peek.js";
import type { ReplayControls } from "../../operations/replay/engine.js";
import type { PlannedReplay } from "../../operations/replay/from-queue.js";
import type { ReplayReport } from "../../operations/replay/report.js";
import type { Controls } from "../../operations/select.js";
import type { ShownFindStep, ShownLetter, ShownPeekControls, ShownPeekRequest } from "../../operations/shown.js";
import type { WhyReport } from "../../operations/why/why.js";
import type { Sink } from "../../queue/export-file.js";
import type { IdRange } from "../../server/id-ranges.js";
import { type ApiSelection, count, text } from "../../server/schemas/fields.js";
import { LIMITS } from "../../server/schemas/limits.js";
import { changed } from "../../server/schemas/messages.js";
import { discardSummary } from "../../server/schemas/reports.js";
import type { Backend, PlannedDiscard } from "../backend.js";
import { messages } from "../figures.js";
import { Interrupted } from "../interrupt.js";
import { printableLines } from "../printable.js";
import type { Server } from "../server-options.js";
import { ServiceClient } from "./client.js";
import { planRemoteReplay } from "./replay.js";

/** Checks the fields that decide what a command does next. The rest is only printed, and passes as it is. */
function having<T>(fields: z.ZodRawShape): z.ZodType<T> {
  const shape = z.object(fields);
  return z.custom<T>((value) => shape.safeParse(value).success);
}

const REPORT = { queue: z.string(), total: count, stopped: text, warnings: z.array(z.string()) };
const GROUPED = { ...REPORT, selected: count, groups: z.array(z.object({ id: z.string(), count })) };

/** The commands' operations, done by a service under its roles, masks, approvals and log. */
export class RemoteBackend implements Backend {
  readonly #client: ServiceClient;
  readonly #vhost: string | undefined;
  readonly #reason: string | undefined;

  /** `reason` goes with every change. */
  constructor(server: Server, tls: SecureContextOptions, reason: string | undefined) {
    this.#client = new ServiceClient(server, tls);
    this.#vhost = server.vhost;
    this.#reason = reason;
  }

  peek(request: ShownPeekRequest, { onMessage, ...controls }: ShownPeekControls): Promise<PeekReport> {
    const { from, state, groupBy, examplesOnly, bodyBytes } = request;
    const body = { ...this.#messages(request), from, state, groupBy, examplesOnly, bodyBytes };
    return this.#client.report("peek", body, having<PeekReport>(GROUPED), {
      ...controls,
      onLine: ({ message }) => message && onMessage(message as unknown as ShownLetter),
    });
  }

  why(request: WhyRequest, controls: Controls): Promise<WhyReport> {
    const { from, state } = request;
    return this.#client.report(
      "why",
      { ...this.#messages(request), from, state },
      having<WhyReport>(GROUPED),
      controls,
    );
  }

  find(request: FindRequest, signal: AbortSignal): Promise<ShownFindStep> {
    const step = having<ShownFindStep>({
      messages: z.array(z.object({})),
      scanned: count,
      total: count,
      next: z.object({}).nullable(),
    });
    return this.#client.report("find", { ...request, limit: Math.min(request.limit, LIMITS.page) }, step, { signal });
  }

  async export(request: MessageRequest, sink: Sink, controls: Controls): Promise<ExportReport> {
    const { from, state } = request;
    let written = 0;
    async function onLine({ lines }: { lines?: string }): Promise<void> {
      if (lines === undefined) return;
      await sink.write(Buffer.from(printableLines(lines)));
      written += lines.split("\n").length - 1;
    }
    const shape = having<ExportReport>({ ...REPORT, exported: count });
    try {
      return await this.#client.report(
        "export",
        { ...this.#messages(request), from, state, reason: this.#reason },
        shape,
        {
          ...controls,
          onLine,
        },
      );
    } catch (error) {
      if (written === 0) throw error;
      const isCut = `The export is not complete: it ends after ${messages(written)}. Run it again.`;
      if (error instanceof LazaretError) throw new LazaretError(error.code, `${error.message}\n${isCut}`);
      throw controls.signal?.aborted ? new Interrupted(isCut) : error;
    }
  }

  planReplay(request: ReplayRequest, controls: ReplayControls): Promise<PlannedReplay> {
    const { from, to, groupBy, canary = false, canaryWaitMs, rate, maxDeaths, allowKeyChange, editBody } = request;
    const how = { from, to, groupBy, canary, canaryWaitMs, rate, maxDeaths, allowKeyChange, editBody };
    return planRemoteReplay(this.#client, { ...this.#messages(request), ...how }, this.#reason, controls);
  }

  async replay(request: ReplayRequest, controls: ReplayControls): Promise<ReplayReport> {
    const plan = await this.planReplay(request, controls);
    return plan.execute({}, controls).finally(() => plan.close());
  }

  async planDiscard(request: MessageRequest, controls: Controls): Promise<PlannedDiscard> {
    const shape = having<PeekReport & { idRanges: IdRange[] }>({ ...GROUPED, idRanges: z.array(z.unknown()) });
    const { idRanges, ...report } = await this.#client.report("discard", this.#messages(request), shape, controls);
    const { queue, total, selected, warnings } = report;
    const execute = async ({ signal }: Controls): Promise<DiscardReport> => {
      signal?.throwIfAborted();
      const { actionId, count } = selected === 0 ? { actionId: null, count: 0 } : await this.#remove(queue, idRanges);
      const skipped = selected - count;
      const stopped = report.stopped ?? (skipped > 0 ? `${skipped} were no longer open, and were left.` : null);
      return { queue, total, selected, discarded: count, failed: 0, skipped, stopped, warnings, actionId };
    };
    return { report, execute };
  }

  async discard(request: MessageRequest, controls: Controls): Promise<DiscardReport> {
    return (await this.planDiscard(request, controls)).execute(controls);
  }

  getDiscard(id: string): ReturnType<Backend["getDiscard"]> {
    return this.#client.get(`/api/discards/${encodeURIComponent(id)}`, discardSummary);
  }

  undoDiscard(id: string): Promise<{ count: number }> {
    const path = `/api/discards/${encodeURIComponent(id)}/undo`;
    return this.#client.post(path, { reason: this.#reason }, changed, { timeoutMs: LONGEST_TIMER_MS });
  }

  /** The service finishes a discard whose caller has gone, so this waits for the answer even after Ctrl-C. */
  #remove(queue: string, idRanges: IdRange[]): Promise<z.infer<typeof changed>> {
    const body = { vhost: this.#vhost, queue, selection: { idRanges }, reason: this.#reason };
    return this.#client
      .post("/api/discards", body, changed, { timeoutMs: LONGEST_TIMER_MS })
      .catch((error: unknown) => {
        if (!hasCode(error, "UNREACHABLE")) throw error;
        const state = "The discard may go on in the service. Its action log shows whether it did.";
        throw new LazaretError("UNREACHABLE", `${error.message}\n${state}`, { cause: error });
      });
  }

  #messages({ queue, selection }: Pick<MessageRequest, "queue" | "selection">): {
    vhost: string | undefined;
    queue: string;
    selection: ApiSelection;
  } {
    const { where, search, since, limit, group } = selection;
    const groups = group?.map((id) => id.toLowerCase());
    // The service may be in another time zone.
    const conditions = { where, search, since: since && inUtc(since), limit, groups };
    const isAll = Object.values(conditions).every((given) => given === undefined);
    return { vhost: this.#vhost, queue, selection: isAll ? { all: true } : conditions };
  }
}
