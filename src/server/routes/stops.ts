import { listStops, resumeReading } from "../../archive/attempts.js";
import { authorizeChange, maySee } from "../../auth/caller.js";
import { callerOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { OPERATOR, type Routes } from "../route.js";
import { byId, reasonOnly } from "../schemas/fields.js";
import { resumed } from "../schemas/queues.js";

export const stopRoutes: Routes = (api, parts) => {
  api.post(
    "/api/stops/:id/resume",
    {
      config: OPERATOR,
      schema: {
        operationId: "resumeReading",
        summary: "Allow another attempt to read a queue, after failed ones have stopped that",
        params: byId,
        body: reasonOnly,
        response: { 200: resumed },
      },
    },
    async (request) => {
      const caller = callerOf(parts, request);
      const stop = (await listStops(parts.archive)).find(
        (each) => each.id === request.params.id && maySee(caller, each),
      );
      if (stop) authorizeChange(caller, stop);
      const actionId = stop && (await resumeReading(parts.archive, stop, caller));
      if (actionId) return { actionId };
      throw new Refusal("NOT_FOUND", "That stop is not in force. Somebody may have resumed it already.");
    },
  );
};
