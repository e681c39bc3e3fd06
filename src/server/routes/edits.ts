import { promisify } from "node:util";
import { gzip } from "node:zlib";
import type { FastifyRequest } from "fastify";
import type { Edit } from "../../archive/edit.js";
import type { LetterDetail } from "../../archive/read.js";
import { unmasked } from "../../auth/caller.js";
import { Examined } from "../../message/examined.js";
import { isLookedId } from "../looks.js";
import { operationsOf } from "../parts.js";
import { Refusal } from "../refusal.js";
import { OPERATOR, type Routes } from "../route.js";
import { awaitsApproval } from "../schemas/approvals.js";
import { byId } from "../schemas/fields.js";
import { LIMITS } from "../schemas/limits.js";
import { type ApiMessage, edit, editedFrom, message } from "../schemas/messages.js";
import { archivedDetailOf } from "../views/message.js";

export const editRoutes: Routes = (api, parts) => {
  async function store(
    request: FastifyRequest<{ Params: { id: string } }>,
    change: (letter: LetterDetail) => Edit | Promise<Edit>,
  ): Promise<ApiMessage> {
    const { id } = request.params;
    if (isLookedId(id)) {
      const advice = 'Archive the queue, or use "lazaret export" and "lazaret import".';
      throw new Refusal("CONFLICT", `Only an archived message can be edited. ${advice}`);
    }
    return archivedDetailOf(await operationsOf(parts, request).letters.edit(id, change), unmasked(parts.formats));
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
        response: { 200: message, 202: awaitsApproval },
      },
    },
    (request) =>
      store(request, async ({ message: current, queue }) => {
        const { properties } = current;
        const { body, headers, version } = request.body;
        const stored = new Examined(current, queue, parts.formats).body;
        const source = stored.schema ?? stored.charset;
        if (source && body && "text" in body) {
          const advice = 'Encode the new body, and give it as "base64".';
          throw new Refusal("CONFLICT", `This body is decoded from ${source}, so text cannot replace it. ${advice}`);
        }
        const bytes = body && ("text" in body ? Buffer.from(body.text) : Buffer.from(body.base64, "base64"));
        const values = Object.entries(headers ?? {}).map(([name, value]) => [name, value ?? undefined]);
        return {
          version,
          body: bytes && stored.gzip ? await promisify(gzip)(bytes) : bytes,
          properties: headers && properties.with({ headers: properties.headers.with(Object.fromEntries(values)) }),
        };
      }),
  );

  api.delete(
    "/api/messages/:id/edit",
    {
      config: OPERATOR,
      schema: {
        operationId: "revertMessage",
        summary: "Go back to the original",
        params: byId,
        querystring: editedFrom,
        response: { 200: message, 202: awaitsApproval },
      },
    },
    (request) =>
      store(request, ({ original, message }) => ({ ...(original ?? message), version: request.query.version })),
  );
};
