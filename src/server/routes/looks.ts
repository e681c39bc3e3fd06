import { authorize } from "../../auth/caller.js";
import { topFailureAmong } from "../../monitor/look.js";
import { lookStore } from "../looks.js";
import { callerOf, checkIsDlq, operationsOf, vhostOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { type Routes, VIEWER } from "../route.js";
import { byId } from "../schemas/fields.js";
import { look, lookRequest } from "../schemas/looks.js";
import { groupListOf, lookedGroups } from "../views/groups.js";

export const lookRoutes: Routes = (api, parts) => {
  api.post(
    "/api/looks",
    {
      config: VIEWER,
      schema: {
        operationId: "takeLook",
        summary: "Peek at a queue that is only watched, and leave it all there",
        body: lookRequest,
        response: { 201: look },
      },
    },
    async (request, reply) => {
      const { body, caller, log } = request;
      const { queue, limit } = body;
      const vhost = vhostOf(parts, request, body.vhost);
      authorize(callerOf(parts, request), "viewer", { vhost: vhost.name, queue });
      checkIsDlq(parts, vhost, queue);
      if (vhost.archive.includes(queue)) {
        throw new Refusal(
          "CONFLICT",
          `"${queue}" is drained into the archive. Read its messages there, without a look.`,
        );
      }
      log.info({ actor: caller.name, vhost: vhost.name, queue }, "Looking at a queue");
      const taken = await parts.looks.take(operationsOf(parts, request), { vhost: vhost.name, queue }, limit);
      // Viewers and alerts get this failure too, whoever has looked.
      const { groups } = groupListOf(await lookedGroups(lookStore(taken), queue, parts.viewerRedactor), Date.now(), 1);
      parts.monitor.noteFailure(vhost.name, queue, topFailureAmong(groups, taken.seen));
      return reply.code(201).send(taken);
    },
  );

  api.get(
    "/api/looks/:id",
    {
      config: VIEWER,
      schema: { operationId: "getLook", summary: "A look that is still kept", params: byId, response: { 200: look } },
    },
    (request) => parts.looks.get(callerOf(parts, request), request.params.id),
  );
};
