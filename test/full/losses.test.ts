import { expect, test } from "vitest";
import { drawScenarios } from "../losses/draw.js";
import { lostIn } from "../losses/run.js";

const SEED = Number(process.env.LAZARET_LOSSES_SEED ?? 1);
const COUNT = Number(process.env.LAZARET_LOSSES_COUNT ?? 500);
/** A scenario mostly waits, so several run at once. Their vhosts are removed when their test ends. */
const PER_TEST = 20;
const AT_ONCE = 5;

const scenarios = [...drawScenarios(SEED, COUNT).entries()];
const starts = scenarios.filter(([index]) => index % PER_TEST === 0).map(([index]) => index);

test.for(starts)(`${PER_TEST} scenarios of seed ${SEED}, from number %i on, lose nothing`, async (start) => {
  const ahead = scenarios.slice(start, start + PER_TEST);
  const failures: string[] = [];
  async function work() {
    for (let next = ahead.shift(); next; next = ahead.shift()) {
      const [index, scenario] = next;
      const outcome = await lostIn(scenario).catch((error) => ({ error: error.stack }));
      if (outcome.lost?.length !== 0) failures.push(JSON.stringify({ index, scenario, ...outcome }));
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  expect(failures.length, failures.join("\n")).toBe(0);
});
