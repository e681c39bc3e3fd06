import { LAZARET } from "../../src/auth/caller.js";
import { ReplayRules } from "../../src/jobs/rules/rules.js";
import { NO_FORMATS } from "../../src/message/formats.js";
import { replayRuleSchema, rulesOf } from "../../src/server/config/replay-rules.js";

/** The rules of these config entries, on one archived queue. `first` gives the status of the first. */
export function rulesOn(archive, { vhost, queue }, ...entries) {
  const parsed = entries.map((entry) => replayRuleSchema.parse({ name: "again", queues: [queue], ...entry }));
  const rules = new ReplayRules({
    archive,
    formats: NO_FORMATS,
    rules: rulesOf(parsed, [{ name: vhost, archive: [queue] }]),
  });
  return Object.assign(rules, { first: () => rules.get(LAZARET, parsed[0].name) });
}
