import type { Action } from "../archive/actions.js";
import type { DiscardReport } from "../operations/discard.js";
import type { ExportReport } from "../operations/export.js";
import type { FindRequest } from "../operations/find.js";
import type { MessageRequest, ReplayRequest, WhyRequest } from "../operations/operations.js";
import type { PeekReport } from "../operations/peek.js";
import type { ReplayControls } from "../operations/replay/engine.js";
import type { PlannedReplay } from "../operations/replay/from-queue.js";
import type { ReplayReport } from "../operations/replay/report.js";
import type { Controls } from "../operations/select.js";
import type { ShownFindStep, ShownPeekControls, ShownPeekRequest } from "../operations/shown.js";
import type { WhyReport } from "../operations/why/why.js";
import type { Sink } from "../queue/export-file.js";

/** What the commands on dead letters call: the operations in this process or, with `--server`, the service's API. */
export interface Backend {
  peek(request: ShownPeekRequest, controls: ShownPeekControls): Promise<PeekReport>;
  why(request: WhyRequest, controls: Controls): Promise<WhyReport>;
  find(request: FindRequest, signal: AbortSignal): Promise<ShownFindStep>;
  export(request: MessageRequest, sink: Sink, controls: Controls): Promise<ExportReport>;
  /** Refuses a change before a person is asked to agree to it. A service refuses only the change itself. */
  checkChange?(request: MessageRequest): void;
  planReplay(request: ReplayRequest, controls: ReplayControls): Promise<PlannedReplay>;
  replay(request: ReplayRequest, controls: ReplayControls): Promise<ReplayReport>;
  planDiscard(request: MessageRequest, controls: Controls): Promise<PlannedDiscard>;
  discard(request: MessageRequest, controls: DiscardControls): Promise<DiscardReport>;
  getDiscard(id: string): Promise<Pick<Action, "queue" | "actor" | "count">>;
  undoDiscard(id: string): Promise<{ count: number }>;
}

export interface DiscardControls extends Controls {
  copy?: Sink;
}

/** A discard that waits for somebody to agree to it. It removes only the messages that its report counts. */
export interface PlannedDiscard {
  report: PeekReport;
  execute(controls: DiscardControls): Promise<DiscardReport>;
}
