import { setImmediate } from "node:timers/promises";
import type { Archive } from "../../archive/database.js";
import type { Place } from "../../archive/letter.js";
import { letterIds } from "../../archive/pages.js";
import { readLetters } from "../../archive/read.js";
import type { LastFailure } from "../../message/decoded.js";
import { Examined } from "../../message/examined.js";
import { type MessageFormats, NO_FORMATS } from "../../message/formats.js";
import { type Group, isSameGroup, MASKED } from "../../message/group.js";
import type { ReadableBody } from "../../message/readable-body.js";
import { asArchived, type Redactor, unmasked } from "../caller.js";
import { Mask, type MaskedMessage, type MaskRules } from "./mask.js";

const MAX_REMEMBERED = 20_000;
/** Raise it when the same rules come to hide more, so that the search index is written again. */
export const MASKING_VERSION = 2;
const UNKNOWN_GROUP: Group = { id: "", failedQueue: null, errorType: null, pattern: MASKED, reason: null };

function hasError({ errorType, pattern }: Group): boolean {
  return errorType !== null || pattern !== null;
}

/** What viewers see under these rules. */
export function viewerRedactor(rules: MaskRules, archive: Archive, formats: MessageFormats = NO_FORMATS): Redactor {
  if (rules.fields.length + rules.headers.length === 0 && !rules.errorText) return unmasked(formats);
  const mask = new Mask(rules, formats);
  const groups = new Map<string, Group>();
  /** Groups that were worked out from masked messages, by id. A watched queue has no letter to mask them by again. */
  const masked = new Map<string, Group>();

  class MaskedExamined extends Examined {
    declare readonly message: MaskedMessage;

    override get lastFailure(): LastFailure {
      const last = super.lastFailure;
      const { errorType } = this.message;
      if (!errorType) return last;
      return { ...last, failure: { ...last.failure, errorType, errorMessage: null, errorStack: null } };
    }

    override get body(): ReadableBody {
      return this.message.readable ?? super.body;
    }

    override get group(): Group {
      const group = super.group;
      if (masked.size >= MAX_REMEMBERED) masked.clear();
      // A clone, since a slice of an error's text would keep all of it in memory.
      if (!masked.has(group.id)) masked.set(group.id, structuredClone(group));
      return group;
    }
  }

  const examine: Redactor["examine"] = (message, queue) => {
    const { stored } = message;
    const versions = stored?.original ? [stored.original, stored.message] : [];
    return new MaskedExamined(mask.apply(message, queue, versions), queue, formats);
  };

  /** For a group of which the archive has no letter. One without an error has nothing from a message's content. */
  function withoutSample({ id, failedQueue, errorType, pattern, reason }: Group): Group {
    const given = { id, failedQueue, errorType, pattern, reason };
    const isSafe = !hasError(given) || isSameGroup(given, masked.get(id) ?? UNKNOWN_GROUP);
    return isSafe ? given : UNKNOWN_GROUP;
  }

  /** The id goes too: it is a hash of the pattern, against which a guess could be checked. */
  async function group(given: Group, { vhost, queue }: Place): Promise<Group> {
    const { id } = given;
    const key = JSON.stringify([vhost, queue, id]);
    const known = groups.get(key);
    if (known) return known;
    await setImmediate();
    const first = await letterIds(archive, { vhost, queue, groups: [id], state: "any" }, 1);
    const [sample] = await readLetters(archive.db, first);
    if (!sample) return withoutSample(given);
    if (groups.size >= MAX_REMEMBERED) groups.clear();
    const ofSample = examine(asArchived(sample), queue).group;
    // Letters that were archived before their dialect was configured share a group, whatever their errors are.
    const seen = !hasError(given) && hasError(ofSample) ? withoutSample(given) : structuredClone(ofSample);
    groups.set(key, seen);
    return seen;
  }

  return { masks: true, examine, group, quote: (text) => (text === null ? text : MASKED) };
}
