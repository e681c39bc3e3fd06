import { isDeepStrictEqual } from "node:util";
import { parseBrokerDefinitions } from "../../../src/topology/model/definitions.js";
import { Model } from "../../../src/topology/model/model.js";
import { traceDeadLetter } from "../../../src/topology/model/trace.js";
import type { Vhost } from "../../support/vhost.js";
import { managementOf } from "../fixtures.js";
import { generate, type Topology } from "./generate.js";
import { observe } from "./observe.js";

function predict(model: Model, { origin, reason, key, headers }: Topology) {
  return traceDeadLetter(model, origin, reason, { routingKey: key, headers, noConsumers: true });
}

/** Loads generated topologies into the vhost, and lets a message die in each. */
export async function compareWithBroker(v: Vhost, seed: number, count: number) {
  const topologies = generate(seed, count, v.version);
  const sections = ["policies", "queues", "exchanges", "bindings"];
  const definitions = Object.fromEntries(sections.map((name) => [name, topologies.flatMap((t) => t[name])]));
  await v.api("POST", `/definitions/${v.name}`, definitions);
  const [written] = parseBrokerDefinitions(Buffer.from(JSON.stringify(definitions)), "generated", {
    brokerVersion: v.version,
  });
  const live = new Model(await managementOf(v).snapshot());
  const landings = await observe(v, topologies, (topology) => predict(live, topology).queues);

  /** The topologies for which `model` names other queues than the real ones, or is wrong when it knows no key. */
  const disagreements = (model: Model) =>
    topologies.flatMap((topology) => {
      const { origin, reason } = topology;
      const real = [...(landings.get(origin) ?? [])].sort();
      const { verdict, queues } = predict(model, topology);
      const blind = traceDeadLetter(model, origin, reason, { noConsumers: true }).verdict;
      const promisedInVain = (blind === "kept" || blind === "retried") && real.length === 0;
      const agrees = verdict !== "unknown" && isDeepStrictEqual(queues.sort(), real) && !promisedInVain;
      return agrees ? [] : [`seed ${seed}: ${JSON.stringify({ real, predicted: queues, verdict, blind, topology })}`];
    });
  return { live, written, disagreements, outcomes: topologies.map((topology) => predict(live, topology)) };
}
