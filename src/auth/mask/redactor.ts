import { setImmediate } from "node:timers/promises";
import type { Archive } from "../../archive/database.js";
import type { Place } from "../../archive/letter.js";
import { letterIds } from "../../archive/pages.js";
import { readLetters } from "../../archive/read.js";
import { Examined } from "../../message/examined.js";
import { type Group, MASKED } from "../../message/group.js";
import { type Redactor, UNMASKED } from "../caller.js";
import { Mask, type MaskRules } from "./mask.js";

const MAX_REMEMBERED = 20_000;

/** What viewers see under these rules. */
export function viewerRedactor(rules: MaskRules, archive: Archive): Redactor {
  if (rules.fields.length + rules.headers.length === 0) return UNMASKED;
  const mask = new Mask(rules);
  const groups = new Map<string, Group>();
  const examine: Redactor["examine"] = (message, queue) => new Examined(mask.apply(message, queue), queue);

  /** The id goes too: it is a hash of the pattern, against which a guess could be checked. */
  async function group({ id }: Group, { vhost, queue }: Place): Promise<Group> {
    const key = JSON.stringify([vhost, queue, id]);
    const known = groups.get(key);
    if (known) return known;
    await setImmediate();
    const first = await letterIds(archive, { vhost, queue, groups: [id], state: "any" }, 1);
    const [sample] = await readLetters(archive.db, first);
    if (!sample) return { id: "", failedQueue: null, errorType: null, pattern: MASKED, reason: null };
    if (groups.size >= MAX_REMEMBERED) groups.clear();
    const seen = structuredClone(examine(sample.original ?? sample.message, queue).group);
    groups.set(key, seen);
    return seen;
  }

  return { masks: true, examine, group, quote: (text) => (text === null ? text : MASKED) };
}
