import type { RuleName, RulesConfig } from "../config.js";
import { age } from "./age.js";
import { approval } from "./approval.js";
import { archiveUnreachable } from "./archive-unreachable.js";
import { brokerUnreachable } from "./broker-unreachable.js";
import { newGroup } from "./new-group.js";
import { noConsumer } from "./no-consumer.js";
import { open } from "./open.js";
import { rate } from "./rate.js";
import { readingStopped } from "./reading-stopped.js";
import { requeueStorm } from "./requeue-storm.js";
import type { AlertRule } from "./rule.js";
import { stuck } from "./stuck.js";

/** A new rule is one file here, one line in this list, and its settings in the config. */
export const RULES: { [Name in RuleName]: AlertRule<RulesConfig[Name]> } = {
  open,
  rate,
  age,
  newGroup,
  requeueStorm,
  noConsumer,
  stuck,
  brokerUnreachable,
  archiveUnreachable,
  readingStopped,
  approval,
};
