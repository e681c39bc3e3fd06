import { operationsOf, readRequestOf } from "../parts.js";
import { OPERATOR, type Routes, whileWanted } from "../route.js";
import { noteReply, noteRequest } from "../schemas/notes.js";
import { noteOf } from "../views/groups.js";

export const noteRoutes: Routes = (api, parts) => {
  api.post(
    "/api/notes",
    {
      config: OPERATOR,
      schema: {
        operationId: "setNote",
        summary: "Give a failure group a note, or remove its note",
        body: noteRequest,
        response: { 200: noteReply },
      },
    },
    async (request, reply) => {
      const { group, text } = request.body;
      const messages = readRequestOf(parts, request, request.body, {});
      return {
        note: noteOf(await operationsOf(parts, request).setNote(messages, group, text, whileWanted(reply, parts))),
      };
    },
  );
};
