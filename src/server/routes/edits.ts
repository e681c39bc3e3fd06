import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { type Edit, editLetter } from "../../archive/edit.js";
import { UNMASKED } from "../../auth/redactor.js";
import { Refusal } from "../../auth/refusal.js";
import { readableBody } from "../../message/readable-body.js";
import { OPERATOR, type Routes } from "../route.js";
import { byId } from "../schemas/fields.js";
import { LIMITS } from "../schemas/limits.js";
import { type ApiMessage, edit, message } from "../schemas/messages.js";
import { entryOf } from "../shelves/archived.js";
import { isLookedId } from "../shelves/looks.js";
import { detailOf } from "../views/message.js";
import { letterOf } from "./messages.js";

export const editRoutes: Routes = (api, parts) => {
  async function store(id: string, change: Edit, actor: string): Promise<ApiMessage> {
    await editLetter(parts.archive, id, change, actor);
    const letter = await letterOf(parts, id);
    return detailOf(entryOf(letter, UNMASKED), UNMASKED, letter);
  }

  api.post(
    "/api/messages/:id/edit",
    {
      config: OPERATOR,
      bodyLimit: LIMITS.editBytes,
      schema: {
        operationId: "editMessage",
        summary: "Change what a replay of it sends. The original is kept",
        params: byId,
        body: edit,
        response: { 200: message },
      },
    },
    async ({ params: { id }, body: { body, headers }, caller }) => {
      if (isLookedId(id)) {
        throw new Refusal(
          "CONFLICT",
          'Only an archived message can be edited. Archive the queue, or use "lazaret export" and "lazaret import".',
        );
      }
      const { properties, body: stored } = (await letterOf(parts, id)).message;
      const bytes = body && ("text" in body ? Buffer.from(body.text) : Buffer.from(body.base64, "base64"));
      const values = Object.fromEntries(
        Object.entries(headers ?? {}).map(([name, value]) => [name, value ?? undefined]),
      );
      const change = {
        body: bytes && readableBody(stored).gzip ? await promisify(gzip)(bytes) : bytes,
        properties: headers && properties.with({ headers: properties.headers.with(values) }),
      };
      return store(id, change, caller.name);
    },
  );

  api.delete(
    "/api/messages/:id/edit",
    {
      config: OPERATOR,
      schema: {
        operationId: "revertMessage",
        summary: "Go back to the original",
        params: byId,
        response: { 200: message },
      },
    },
    async ({ params: { id }, caller }) => {
      const { original, message } = await letterOf(parts, id);
      return store(id, original ?? message, caller.name);
    },
  );
};
