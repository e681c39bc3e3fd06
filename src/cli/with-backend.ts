import type { Operations } from "../operations/operations.js";
import { shownFind, shownPeek } from "../operations/shown.js";
import { type ArchiveOptions, withOperations } from "./archive.js";
import type { Backend } from "./backend.js";
import type { CommandContext } from "./context.js";

/** Gives `work` the backend that the command line names. */
export async function withBackend<T>(
  context: CommandContext,
  options: Partial<ArchiveOptions>,
  work: (backend: Backend) => Promise<T>,
): Promise<T> {
  const { server, tls } = context;
  if (!server) return withOperations(context, options, (operations) => work(localBackend(operations)));
  const { RemoteBackend } = await import("./remote/backend.js");
  return work(new RemoteBackend(server, tls, options.reason));
}

function localBackend(operations: Operations): Backend {
  return {
    peek: (request, controls) => shownPeek(operations, request, controls),
    why: (request, controls) => operations.why(request, controls),
    find: (request, signal) => shownFind(operations, request, signal),
    export: (request, sink, controls) => operations.export(request, sink, controls),
    checkChange: (request) => operations.checkChange(request),
    planReplay: (request, controls) => operations.planReplay(request, controls),
    replay: (request, controls) => operations.replay(request, controls),
    async planDiscard(request, controls) {
      const plan = await operations.planDiscard(request, controls);
      return { report: plan.report, execute: (controls) => operations.discard(request, { ...controls, plan }) };
    },
    discard: (request, controls) => operations.discard(request, controls),
    getDiscard: (id) => operations.log.getDiscard(id),
    undoDiscard: (id) => operations.log.undoDiscard(id),
  };
}
