import { setImmediate } from "node:timers/promises";
import type { Archive } from "../archive/database.js";
import type { Place } from "../archive/letter.js";
import { pageOfLetters } from "../archive/pages.js";
import { Examined } from "../message/examined.js";
import { type Group, MASKED } from "../message/group.js";
import type { WireMessage } from "../message/message.js";
import { Mask, type MaskedMessage, type MaskRules } from "./mask/mask.js";

const MAX_REMEMBERED = 20_000;

/** What one role sees. Every route takes messages, and text that came from them, through it. */
export interface Redactor {
  readonly masks: boolean;
  examine(message: WireMessage, queue: string): Examined & { message: MaskedMessage };
  /** A group that was worked out from unmasked messages. */
  group(group: Group, place: Place): Promise<Group>;
  /** Stored text that may quote a message which is no longer at hand, such as an operator's filter. */
  quote<Text extends string | null>(text: Text): Text | string;
}

export const UNMASKED: Redactor = {
  masks: false,
  examine: (message, queue) => new Examined(message, queue),
  group: async (group) => group,
  quote: (text) => text,
};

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
    const [sample] = (await pageOfLetters(archive, { vhost, queue, groups: [id], state: "any", limit: 1 })).letters;
    if (!sample) return { id: "", failedQueue: null, errorType: null, pattern: MASKED, reason: null };
    if (groups.size >= MAX_REMEMBERED) groups.clear();
    const seen = structuredClone(examine(sample.original ?? sample.message, queue).group);
    groups.set(key, seen);
    return seen;
  }

  return { masks: true, examine, group, quote: (text) => (text === null ? text : MASKED) };
}
