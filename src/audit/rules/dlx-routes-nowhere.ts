import { describeKey, topicKey } from "../../topology/model/key.js";
import type { Model } from "../../topology/model/model.js";
import type { Exit } from "../../topology/model/routes.js";
import { BINDINGS_EXAMINED, completeRoute, deadEndsOf } from "../dead-end.js";
import type { Rule } from "../rule.js";
import { aMessageThatDies, endOf, listOf } from "../wording.js";

export const dlxRoutesNowhere: Rule = {
  name: "dlx-routes-nowhere",
  severity: "error",
  roles: ["work", "wait", "suspect", "temporary"],
  check(queue, model) {
    const [end, ...more] = deadEndsOf(model, queue, "no-route");
    if (!end) return undefined;
    const { exchange, key } = end.exit;
    const through = exchange === "" ? "the default exchange" : `exchange "${exchange}"`;
    const others = more.length > 0 ? ` The same goes for ${listOf(more.map(({ exit }) => exit.key.text))}.` : "";
    const keepsKey = model.queue(end.path.at(-1) ?? "").settings.deadLetterRoutingKey === undefined;
    return {
      message:
        `${aMessageThatDies(queue)} ${endOf(end)}: with ${describeKey(key)}, ${through} routes it to no queue. ` +
        `${causeOf(model, end.exit)}${others}` +
        (keepsKey ? " Without a dead-letter routing key, a message keeps the key that it arrived with." : ""),
      remedy: completeRoute(model, [end, ...more]),
    };
  },
};

function causeOf(model: Model, { exchange, route }: Exit): string {
  const [missing] = route.missing;
  if (missing) {
    const absent = model.snapshot.source === "file" ? "the file does not declare" : "does not exist";
    return `It would go to ${missing.kind} "${missing.name}", which ${absent}.`;
  }
  const { type, bindings = [] } = model.router.exchange(exchange) ?? {};
  if (bindings.length === 0) return "Nothing is bound to it.";
  if (route.exchanges.length > 1) return `It passes on to ${listOf(route.exchanges.slice(1))}, and no further.`;
  if (type === "headers") return "None of its bindings can match.";
  const keys = bindings.slice(0, BINDINGS_EXAMINED).map(({ routingKey }) => routingKey);
  const wildcard = type === "direct" ? keys.find((key) => !topicKey(key).exact) : undefined;
  if (wildcard !== undefined) return `It is a direct exchange, where the binding "${wildcard}" is no wildcard.`;
  return bindings.length > keys.length ? "None of its bindings has that key." : `It is bound with ${listOf(keys)}.`;
}
