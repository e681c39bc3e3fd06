import { type Caller, maySee } from "../../auth/caller.js";
import { graphOf } from "../../topology/model/graph.js";
import type { Model } from "../../topology/model/model.js";
import type { ApiAudit } from "../schemas/audit.js";
import { withoutNames } from "./other-queues.js";

export type VhostAudit = Omit<ApiAudit, "vhost" | "at" | "stale">;

/** The part of a vhost's audit that is about the queues which the caller may see. */
export function visibleAudit(whole: VhostAudit, model: Model, caller: Caller): VhostAudit {
  const { vhost } = model.snapshot;
  if (maySee(caller, { vhost })) return whole;
  const isShown = (queue: string): boolean => model.queues.has(queue) && maySee(caller, { vhost, queue });
  const hidden = [...model.queues.keys()].filter((queue) => !isShown(queue));
  const clean = withoutNames(hidden);
  const summary = { error: 0, warning: 0, info: 0, queues: model.queues.size - hidden.length };
  const findings = whole.findings
    .filter(({ queue }) => isShown(queue))
    .map((finding) => {
      summary[finding.severity]++;
      // The script has whole policies in it, with the patterns and settings of other teams' queues.
      const fix = "# The script is shown only with a role on every queue of the vhost.";
      return { ...finding, message: clean(finding.message), fixSummary: clean(finding.fixSummary), fix };
    });
  const { nodes, edges } = graphOf(model, isShown);
  // A routing key is often the name of the queue that it leads to.
  const shownEdges = edges.map((edge) => (clean(edge.label) === edge.label ? edge : { ...edge, label: "" }));
  return { findings, summary, notes: whole.notes.map(clean), graph: { nodes, edges: shownEdges } };
}
