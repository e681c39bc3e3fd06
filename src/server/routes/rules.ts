import { callerOf } from "../parts.js";
import { OPERATOR, type Routes, VIEWER, whileWanted } from "../route.js";
import { byId, reasonOnly } from "../schemas/fields.js";
import { dryRun, rule, ruleList } from "../schemas/rules.js";
import { ruleOf } from "../views/rule.js";

/** A dry run that takes longer answers with what it has counted so far. */
const DRY_RUN_MS = 10_000;

/** A rule's id is its name in the config. */
export const ruleRoutes: Routes = (api, parts) => {
  api.get(
    "/api/rules",
    {
      config: VIEWER,
      schema: {
        operationId: "listRules",
        summary: "The replay rules, with what each has retried, recovered and given up on",
        response: { 200: ruleList },
      },
    },
    async (request) => ({ rules: (await parts.rules.list(callerOf(parts, request))).map(ruleOf) }),
  );

  for (const [change, summary] of [
    ["pause", "Pause a replay rule, by its name"],
    ["resume", "Resume a paused replay rule, by its name"],
  ] as const) {
    api.post(
      `/api/rules/:id/${change}`,
      {
        config: OPERATOR,
        schema: { operationId: `${change}Rule`, summary, params: byId, body: reasonOnly, response: { 200: rule } },
      },
      async (request) => ruleOf(await parts.rules[change](callerOf(parts, request), request.params.id)),
    );
  }

  api.get(
    "/api/rules/:id/dry-run",
    {
      config: VIEWER,
      schema: {
        operationId: "dryRunRule",
        summary: "What a replay rule would take now. Nothing is sent",
        params: byId,
        response: { 200: dryRun },
      },
    },
    (request, reply) =>
      parts.scans.hold(request.caller.name, async () => {
        const signal = AbortSignal.any([whileWanted(reply, parts), AbortSignal.timeout(DRY_RUN_MS)]);
        const { isComplete, ...found } = await parts.rules.dryRun(callerOf(parts, request), request.params.id, signal);
        return { ...found, complete: isComplete };
      }),
  );
};
