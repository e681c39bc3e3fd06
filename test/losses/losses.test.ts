import { expect, test } from "vitest";
import { drawScenarios } from "./draw.js";
import { lostIn } from "./run.js";

// A few of the scenarios that test/full/losses.test.ts runs by the hundred.
test.for(drawScenarios(1, 4))("scenario %# loses nothing", { timeout: 180_000 }, async (scenario) => {
  const { lost, said } = await lostIn(scenario);
  expect(lost, JSON.stringify({ scenario, said })).toEqual([]);
});
