import { shellWord } from "../message/shell-word.js";
import { isFurtherArgument } from "./arguments.js";
import type { PlannedExchange, PlannedQueue } from "./plan.js";

/** An object that exists with other settings than planned. The broker names only the first difference that it finds. */
export interface Conflict {
  kind: "queue" | "exchange";
  name: string;
  /** Such as "x-message-ttl" or "durable". Null when the broker's reply does not say. */
  argument: string | null;
  /** Our value and the broker's, as text; "none" when unset. Null when the broker's reply does not say. */
  ours: string | null;
  theirs: string | null;
  /** The definition's options that decide the argument. Empty when Lazaret fixes it. */
  options: string[];
  /** All of the above, and what to do, for people. */
  message: string;
}

const FEATURES = { "x-single-active-consumer": "singleActiveConsumer", "x-max-priority": "maxPriority" };

const OPTIONS: Partial<Record<PlannedQueue["role"], Record<string, string>>> = {
  work: {
    "x-queue-type": "type",
    "x-message-ttl": "ttl",
    "x-max-length": "maxLength",
    "x-max-length-bytes": "maxBytes",
    "x-overflow": "overflow",
    "x-dead-letter-strategy": "overflow",
    "x-delivery-limit": "deliveryLimit",
    ...FEATURES,
  },
  wait: { "x-message-ttl": "retry.delays" },
};

/** A reject loop has no `ttl` and no `deliveryLimit`, and its definition names the wait queue. */
const LOOP_OPTIONS: typeof OPTIONS = {
  work: {
    "x-queue-type": "type",
    "x-max-length": "maxLength",
    "x-max-length-bytes": "maxBytes",
    "x-overflow": "overflow",
    "x-dead-letter-exchange": "retry",
    "x-dead-letter-routing-key": "retry.waitQueue",
    ...FEATURES,
  },
  wait: { "x-message-ttl": "retry.delay" },
};

/** Every quorum work queue has these, and the broker compares them before the type. So a change of type shows here. */
const IMPLIED_BY_TYPE = ["x-overflow", "x-dead-letter-strategy", "x-delivery-limit"];

const RECREATE = "move its messages elsewhere, delete it, and declare again";

const REMEDIES: Record<PlannedQueue["role"], string> = {
  work: `use it as it is, by consuming with topology: "existing"; or give the definition another name; or ${RECREATE}`,
  "dead-letter": `name another DLQ in deadLetter.queue; or consume with topology: "existing"; or ${RECREATE}`,
  wait: 'spell the delay another way ("60s" for "1m"), which names another queue; or wait until it is empty, delete it, and declare again',
  suspect: `set crashIsolation: false; or ${RECREATE}`,
};

const LOOP_WAIT_REMEDY =
  "change the definition to match the queue; or stop the consumers, wait until it is empty, delete it, and declare again";

/** Explains the broker's `reply` to a declare of `queue`, which exists with other settings. */
export function queueConflict(queue: PlannedQueue, reply: string): Conflict {
  const difference = differenceIn(reply, { ...queue.arguments, durable: true, auto_delete: false });
  const options = optionsBehind(queue, difference);
  const match =
    options.length > 0 && queue.role === "work" ? `change ${options.join(" or ")} to match the queue; or ` : "";
  const protect =
    queue.role === "work"
      ? ` To give it a DLQ without deleting it, run: lazaret protect ${queue.name.startsWith("-") ? "-- " : ""}${shellWord(queue.name)}`
      : "";
  const remedy = queue.loop && queue.role === "wait" ? LOOP_WAIT_REMEDY : REMEDIES[queue.role];
  const message =
    `Queue "${queue.name}" already exists with other settings: ${describe(difference, options, reply)}. ` +
    `RabbitMQ cannot change a queue in place. Either ${match}${remedy}.${protect}`;
  return { kind: "queue", name: queue.name, ...difference, options, message };
}

/** Explains the broker's `reply` to a declare of a dead-letter exchange that exists with other settings. */
export function exchangeConflict(exchange: PlannedExchange, reply: string): Conflict {
  const difference = differenceIn(reply, { type: exchange.type, durable: true, auto_delete: false, internal: false });
  const message =
    `Exchange "${exchange.name}" already exists with other settings: ${describe(difference, [], reply)}. ` +
    'Either use the queues as they are, by consuming with topology: "existing"; or give the definition another ' +
    "name; or, once nothing dead-letters through the exchange, delete it and declare again.";
  return { kind: "exchange", name: exchange.name, ...difference, options: [], message };
}

type Difference = Pick<Conflict, "argument" | "ours" | "theirs">;

/** The broker cuts its reply at 255 bytes, so with a long name the end is missing. Our own value is always known. */
function differenceIn(reply: string, planned: Record<string, string | number | boolean>): Difference {
  const argument = /inequivalent arg '([^']+)'/.exec(reply)?.[1];
  if (argument === undefined) return { argument: null, ours: null, theirs: null };
  const current = / but current is (?:(none)|(?:the value )?'([^']*)')/.exec(reply);
  return { argument, ours: String(planned[argument] ?? "none"), theirs: current?.[1] ?? current?.[2] ?? null };
}

function optionsBehind({ role, loop }: PlannedQueue, { argument, ours, theirs }: Difference): string[] {
  const option = (loop ? LOOP_OPTIONS : OPTIONS)[role]?.[argument ?? ""];
  if (argument === null) return [];
  if (option === undefined) return role === "work" && isFurtherArgument(argument) ? ["arguments"] : [];
  return IMPLIED_BY_TYPE.includes(argument) && [ours, theirs].includes("none") ? ["type", option] : [option];
}

function describe({ argument, ours, theirs }: Difference, options: string[], reply: string): string {
  if (argument === null) return reply;
  const show = (value: string | null): string =>
    value === null ? "something else" : value === "none" ? "not set" : /^\d+$/.test(value) ? value : `"${value}"`;
  const source = options.length === 0 ? "in Lazaret's topology" : `in the definition (option ${options.join(" or ")})`;
  return `${argument} is ${show(theirs)} on the broker, but ${show(ours)} ${source}`;
}
