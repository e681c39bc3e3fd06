import type { Archive } from "../../archive/database.js";
import type { Place } from "../../archive/letter.js";
import { hasCode } from "../../errors.js";
import type { Examined } from "../../message/examined.js";
import type { MessageFormats } from "../../message/formats.js";
import { Where } from "../../operations/filter/where.js";

/** An entry of the config's `replayRules`. Durations are milliseconds. */
export interface ReplayRule {
  name: string;
  vhost: string;
  queues: readonly string[];
  /** A CEL expression. */
  where?: string;
  /** The wait before each attempt, from the time that the letter was archived. */
  delays: readonly number[];
  /** The most messages a second. */
  rate?: number;
  /** How long a replayed message has to stay out of the archive to count as recovered. */
  recoveredAfter: number;
  /** How long the rule may be paused or backing off before alerts count its letters. */
  alertAfter: number;
}

export interface RulesContext {
  archive: Archive;
  formats: MessageFormats;
  /** In the order of the config. */
  rules: readonly ReplayRule[];
}

/** The reasons for parking a message that another try will not cure, or that may take a consumer down. */
const LEFT_ALONE = ["crash", "permanent", "invalid", "undecodable", "unmatched"];
const FILTER_MS = 1000;

/** The name of a rule's jobs in the action log. No token can have it. */
export function actorOf({ name }: ReplayRule): string {
  return `rule:${name}`;
}

export function placesOf(rules: readonly ReplayRule[]): Place[] {
  const places = rules.flatMap(({ vhost, queues }) => queues.map((queue) => ({ vhost, queue })));
  return [...new Map(places.map((place) => [JSON.stringify(place), place])).values()];
}

export function rulesAt(rules: readonly ReplayRule[], { vhost, queue }: Place): ReplayRule[] {
  return rules.filter((rule) => rule.vhost === vhost && rule.queues.includes(queue));
}

/** Gives a function that finds the first of the rules to select a message. */
export function ownerAmong(rules: readonly ReplayRule[]): (examined: Examined) => ReplayRule | undefined {
  const compile = (): (Where | undefined)[] =>
    rules.map(({ where }) => (where === undefined ? undefined : new Where(where, FILTER_MS)));
  let filters = compile();
  return (examined) => {
    const { reason } = examined.decoded.failure;
    const isLeftAlone = reason !== null && LEFT_ALONE.includes(reason);
    try {
      return rules.find(({ where = "" }, index) => {
        if (isLeftAlone && !where.includes(`"${reason}"`) && !where.includes(`'${reason}'`)) return false;
        return (filters[index]?.test(examined) ?? true) === true;
      });
    } catch (error) {
      if (!hasCode(error, "INVALID_INPUT")) throw error;
      // A filter ran out of time on this message, which is then left for a person.
      filters = compile();
      return undefined;
    }
  };
}

/** When a message that has used so many attempts gets its next, or `null` if it has none left. */
export function nextTry({ delays }: ReplayRule, attempts: number, from: number): number | null {
  const delay = delays[attempts];
  return delay === undefined ? null : from + delay;
}
