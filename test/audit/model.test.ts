import { expect } from "vitest";
import { Model } from "../../src/topology/model/model.js";
import { slowTest } from "../support/slow.js";
import { vhost } from "../support/vhost.js";
import { compareWithBroker } from "./proof/compare.js";

slowTest("dead letters land where the model says, in 48 generated topologies", { timeout: 180_000 }, async () => {
  const { live, written, disagreements, outcomes } = await compareWithBroker(await vhost(), 1, 48);
  expect(disagreements(live)).toEqual([]);
  expect(disagreements(new Model(written))).toEqual([]);
  expect(outcomes.map(({ verdict }) => verdict)).toEqual(expect.arrayContaining(["kept", "lost"]));

  // The comparison notices a model that is wrong in either direction.
  const fanouts = written.exchanges.map((exchange) => ({ ...exchange, type: "fanout" }));
  expect(disagreements(new Model({ ...written, exchanges: fanouts }))).not.toEqual([]);
  expect(disagreements(new Model({ ...written, bindings: [] }))).not.toEqual([]);
});
