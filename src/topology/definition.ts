import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Duration } from "../duration.js";
import type { FieldValue } from "../message/field-value.js";
import type { PropertyValues } from "../message/properties.js";
import {
  checkDeclareArguments,
  checkExchangeType,
  checkQueueArguments,
  type DeclareArguments,
  type ExchangeType,
  isPluginType,
} from "./arguments.js";
import { deadLetterExchangeOf, deadLetterQueueOf, suspectQueueOf, waitQueuesOf } from "./names.js";
import {
  checkBoolean,
  checkChoice,
  checkCount,
  checkDeclarableName,
  checkKeys,
  checkList,
  checkName,
  checkShortString,
  checkTtl,
  isRecord,
  quote,
  refuse,
} from "./validation.js";

const MATCH_MODES = ["all", "any", "all-with-x", "any-with-x"] as const;

export type BindingArguments = Readonly<Record<string, string | number | boolean | null>>;

/** Where a queue's messages come from. */
export interface Binding {
  /** Declared when it is missing. An existing exchange is left alone, whatever its type. */
  readonly exchange: string;
  /** Default: "#" (everything), or "" when `type` is given and is not "topic". A plugin's type needs one. */
  readonly routingKey?: string;
  /** The type to declare a missing exchange with. Default: "topic". */
  readonly type?: ExchangeType;
  /** The arguments to declare a missing exchange with, such as `x-delayed-type`. Needs `type`. */
  readonly exchangeArguments?: DeclareArguments;
  /** The headers to match, and `x-match`. Needs `type: "headers"`, or a plugin's type. */
  readonly arguments?: BindingArguments;
}

/** A frozen copy of `value`, or INVALID_INPUT starting with `where`. */
function checkBinding(value: unknown, where: string): Binding {
  checkKeys(value, ["exchange", "routingKey", "type", "exchangeArguments", "arguments"], where);
  if (value.exchange === "" || value.exchange === "amq.default") {
    refuse(`${where} binds to the default exchange, which already reaches every queue by its name. Remove it.`);
  }
  const plugin = isPluginType(value.type);
  if (plugin && value.routingKey === undefined) {
    refuse(`${where} needs a routingKey, since its meaning is up to the plugin behind ${quote(value.type)}.`);
  }
  if (value.exchangeArguments !== undefined && value.type === undefined) {
    refuse(`${where}.exchangeArguments need the exchange's type. Add type.`);
  }
  if (value.arguments !== undefined && value.type !== "headers" && !plugin) {
    refuse(`${where}.arguments only filter on a headers exchange. Add type: "headers", or remove them.`);
  }
  return Object.freeze({
    exchange: checkName(value.exchange, `${where}.exchange`),
    ...(value.routingKey !== undefined && { routingKey: checkShortString(value.routingKey, `${where}.routingKey`) }),
    ...(value.type !== undefined && { type: checkExchangeType(value.type, `${where}.type`) }),
    ...(value.exchangeArguments !== undefined && {
      exchangeArguments: checkDeclareArguments(value.exchangeArguments, `${where}.exchangeArguments`),
    }),
    ...(value.arguments !== undefined && {
      arguments: (plugin ? checkDeclareArguments : checkArguments)(value.arguments, `${where}.arguments`),
    }),
  });
}

function checkArguments(value: unknown, where: string): BindingArguments {
  if (!isRecord(value)) refuse(`${where} must be an object of header names and values, not ${quote(value)}.`);
  const mode = checkChoice(value["x-match"] ?? "all", MATCH_MODES, `${where}.x-match`);
  const entries = Object.entries(value).map(([header, wanted]) => {
    checkShortString(header, `${where}: a header's name`);
    if (header.startsWith("x-") && header !== "x-match" && !mode.endsWith("-with-x")) {
      refuse(`${where}.${header} would be ignored, because it starts with "x-". Set x-match to "${mode}-with-x".`);
    }
    if (wanted === null || typeof wanted === "string" || typeof wanted === "boolean") return [header, wanted];
    if (typeof wanted === "number" && Number.isFinite(wanted)) return [header, wanted];
    return refuse(`${where}.${header} must be a string, a number, true, false or null, not ${quote(wanted)}.`);
  });
  return Object.freeze(Object.fromEntries(entries));
}

export type QueueType = "quorum" | "classic";

/** What a `decode` function knows of a message besides its bytes. All is as the publisher sent it. */
export interface DecodeContext {
  readonly exchange: string;
  readonly routingKey: string;
  readonly headers: Record<string, FieldValue>;
  readonly properties: PropertyValues;
  /** The attempt's signal. Pass it to what you await. */
  readonly signal: AbortSignal;
}

/**
 * How a body's bytes become `message.body`. "json" and "text" unpack a body whose `contentEncoding` is gzip. A message
 * that cannot be decoded is parked at once, unless the function throws `RetryableError` or `RetryAfterError`.
 */
export type Decoder = "json" | "text" | "bytes" | DecodeFunction;

/** The context also counts as the body's length, so that Protobuf's generated `decode(bytes, length?)` fits. */
type DecodeFunction = (bytes: Buffer, context: DecodeContext & number) => unknown;

/**
 * What a full queue does.
 * - `refuse`: publishers are nacked, and dead-lettering stays at least once.
 * - `dead-letter`: the oldest messages go to the DLQ, and the broker dead-letters at most once.
 */
export type Overflow = "refuse" | "dead-letter";

export interface RetryOptions {
  /** The wait before each retry. Default: `["5s", "1m", "10m"]`. With `[]`, the first failure is parked. */
  readonly delays?: readonly Duration[];
  /** Instead of `delays`: the TTL queue of a reject loop. The queue rejects into it, and it leads back to the queue. */
  readonly waitQueue?: string;
  /** With `waitQueue`: its TTL. Without it Lazaret cannot declare the loop, which then needs `topology: "existing"`. */
  readonly delay?: Duration;
  /** With `waitQueue`: how often a message is handled in all before it is parked. */
  readonly attempts?: number;
}

export interface DeadLetterOptions {
  /** The DLQ, which several queues may share. Default: `<name>.dlq`. */
  readonly queue?: string;
  /** Instead of `queue`, with `topology: "existing"`: park by rejecting, trusting the queue's own dead-letter exchange. */
  readonly trustExchange?: boolean;
}

export interface QueueOptions<
  Schema extends StandardSchemaV1 | undefined = StandardSchemaV1 | undefined,
  Decode extends Decoder = Decoder,
> {
  readonly name: string;
  /** Default: "quorum". */
  readonly type?: QueueType;
  readonly bindings?: readonly Binding[];
  /** Any Standard Schema (Zod, Valibot, ArkType). Its output is `message.body`; a body that fails it is parked at once. */
  readonly schema?: Schema;
  /** Default: "json". Runs before `schema`. */
  readonly decode?: Decode;
  readonly retry?: RetryOptions;
  readonly deadLetter?: DeadLetterOptions;
  /** A message that waits in the queue for longer goes to the DLQ. */
  readonly ttl?: Duration;
  /** The most ready messages. Needs `overflow`. */
  readonly maxLength?: number;
  /** The most bytes in the bodies of ready messages. Needs `overflow`. */
  readonly maxBytes?: number;
  readonly overflow?: Overflow;
  /**
   * Quorum only: the broker parks a message that comes back unsettled more often than this.
   * Default: 20. A loop with `retry.delay` has no limit.
   */
  readonly deliveryLimit?: number;
  /** Run a message alone once it is suspected of killing the process. This reorders messages. Default: true. */
  readonly crashIsolation?: boolean;
  /** The broker delivers to one consumer at a time, and the others stand by. Default: false. */
  readonly singleActiveConsumer?: boolean;
  /** Classic only: the highest `properties.priority` that the queue tells apart, from 1 to 255. */
  readonly maxPriority?: number;
  /** Further arguments for the work queue. One that an option sets, or that would undo a guarantee, is refused. */
  readonly arguments?: DeclareArguments;
}

/** A checked, frozen definition with its defaults filled in. `Body` is the type of `message.body`. */
export interface QueueDefinition<Body = unknown> {
  readonly name: string;
  readonly type: QueueType;
  readonly bindings: readonly Binding[];
  readonly schema: StandardSchemaV1<unknown, Body> | undefined;
  readonly decode: Decoder;
  /** `delays` is empty when there is a `waitQueue`. */
  readonly retry: RetryOptions & { readonly delays: readonly Duration[] };
  /** `queue` is present only when the user named one: `deadLetterQueueOf` gives the default. */
  readonly deadLetter: DeadLetterOptions;
  readonly ttl?: Duration;
  readonly maxLength?: number;
  readonly maxBytes?: number;
  readonly overflow?: Overflow;
  readonly deliveryLimit?: number;
  readonly crashIsolation: boolean;
  readonly singleActiveConsumer?: boolean;
  readonly maxPriority?: number;
  readonly arguments?: DeclareArguments;
}

type Decoded<Decode> = Decode extends "text"
  ? string
  : Decode extends "bytes"
    ? Buffer
    : Decode extends (bytes: Buffer, context: never) => infer Value
      ? Awaited<Value>
      : unknown;

type BodyOf<Schema, Decode> = [NonNullable<Schema>] extends [never]
  ? Decoded<Decode>
  : NonNullable<Schema> extends StandardSchemaV1
    ? StandardSchemaV1.InferOutput<NonNullable<Schema>>
    : unknown;

const OPTIONS = [
  "name",
  "type",
  "bindings",
  "schema",
  "decode",
  "retry",
  "deadLetter",
  "ttl",
  "maxLength",
  "maxBytes",
  "overflow",
  "deliveryLimit",
  "crashIsolation",
  "singleActiveConsumer",
  "maxPriority",
  "arguments",
] satisfies (keyof QueueOptions)[];

export const DEFAULT_DELAYS: readonly Duration[] = ["5s", "1m", "10m"];
const DEFAULT_DELIVERY_LIMIT = 20;
const HIGHEST_PRIORITY = 255;

/** Below this, the broker could park the neighbours of a process-killing message before isolation tells them apart. */
const LEAST_LIMIT_FOR_ISOLATION = 5;

/** Stands for "no limit" on every version: 3.x accepts -1, and then drops a message at its first return. */
export const HIGHEST_DELIVERY_LIMIT = 2 ** 31 - 1;

/**
 * Describes a queue, its retries and its DLQ. Nothing is declared until the definition is consumed or applied.
 * Throws INVALID_INPUT for an unknown key, a wrong value or an impossible combination.
 * A definition is valid input, so `defineQueue({ ...orders, name: "refunds" })` derives another.
 */
export function defineQueue<Schema extends StandardSchemaV1 | undefined = undefined, Decode extends Decoder = Decoder>(
  options: QueueOptions<Schema, Decode>,
): QueueDefinition<BodyOf<Schema, Decode>> {
  return checkDefinition(options) as QueueDefinition<BodyOf<Schema, Decode>>;
}

/** `defineQueue` for input of unknown shape, such as a parsed file. */
export function checkDefinition(options: unknown): QueueDefinition {
  const where = isRecord(options) && typeof options.name === "string" ? `Queue ${quote(options.name)}` : "A queue";
  checkKeys(options, OPTIONS, where);
  const { type = "quorum", bindings = [], decode = "json", retry = {}, deadLetter = {} } = options;
  const { ttl, maxLength, maxBytes, overflow, crashIsolation = true, singleActiveConsumer, maxPriority } = options;
  const declaresLoop = isRecord(retry) && retry.delay !== undefined;
  const { deliveryLimit = type === "quorum" && !declaresLoop ? DEFAULT_DELIVERY_LIMIT : undefined } = options;
  const definition: QueueDefinition = {
    name: checkDeclarableName(options.name, `${where}: name`),
    type: checkChoice(type, ["quorum", "classic"], `${where}: type`),
    bindings: Object.freeze(
      checkList(bindings, `${where}: bindings`).map((binding, i) => checkBinding(binding, `${where}: bindings[${i}]`)),
    ),
    schema: checkSchema(options.schema, `${where}: schema`),
    decode:
      typeof decode === "function"
        ? (decode as Decoder)
        : checkChoice(decode, ["json", "text", "bytes"], `${where}: decode`),
    retry: Object.freeze(checkRetry(retry, `${where}: retry`)),
    deadLetter: Object.freeze(checkDeadLetter(deadLetter, `${where}: deadLetter`)),
    ...(ttl !== undefined && { ttl: checkTtl(ttl, `${where}: ttl`) }),
    ...(maxLength !== undefined && { maxLength: checkCount(maxLength, `${where}: maxLength`) }),
    ...(maxBytes !== undefined && { maxBytes: checkCount(maxBytes, `${where}: maxBytes`) }),
    ...(overflow !== undefined && { overflow: checkChoice(overflow, ["refuse", "dead-letter"], `${where}: overflow`) }),
    ...(deliveryLimit !== undefined && {
      deliveryLimit: checkCount(deliveryLimit, `${where}: deliveryLimit`, HIGHEST_DELIVERY_LIMIT),
    }),
    crashIsolation: checkBoolean(crashIsolation, `${where}: crashIsolation`),
    ...(singleActiveConsumer !== undefined && {
      singleActiveConsumer: checkBoolean(singleActiveConsumer, `${where}: singleActiveConsumer`),
    }),
    ...(maxPriority !== undefined && {
      maxPriority: checkCount(maxPriority, `${where}: maxPriority`, HIGHEST_PRIORITY),
    }),
    ...(options.arguments !== undefined && {
      arguments: checkQueueArguments(options.arguments, `${where}: arguments`),
    }),
  };
  if (maxPriority !== undefined && type === "quorum") {
    refuse(
      `${where}: maxPriority needs type: "classic", which dead-letters at most once. A quorum queue takes no such ` +
        "setting, and honours priorities without it from RabbitMQ 4.0 on.",
    );
  }
  if (declaresLoop) checkLoop(definition, where);
  checkLimits(definition, where);
  checkRoutes(definition, where);
  checkDerivedNames(definition, where);
  return Object.freeze(definition);
}

export function checkSchema(schema: unknown, option: string): StandardSchemaV1 | undefined {
  if (schema === undefined) return undefined;
  const candidate = schema as StandardSchemaV1 | null;
  if (typeof candidate?.["~standard"]?.validate === "function") return candidate;
  return refuse(`${option} must be a Standard Schema, as made by Zod 3.24+, Valibot or ArkType, not ${quote(schema)}.`);
}

function checkRetry(retry: unknown, where: string): QueueDefinition["retry"] {
  checkKeys(retry, ["delays", "waitQueue", "delay", "attempts"], where);
  const { waitQueue, delay, attempts, delays: given = waitQueue === undefined ? DEFAULT_DELAYS : [] } = retry;
  const delays = Object.freeze(checkList(given, `${where}.delays`).map((d, i) => checkTtl(d, `${where}.delays[${i}]`)));
  if (waitQueue === undefined) {
    if (attempts !== undefined) {
      refuse(`${where}.attempts goes with retry.waitQueue. Otherwise list one delay for each retry in retry.delays.`);
    }
    if (delay !== undefined) {
      refuse(`${where}.delay goes with retry.waitQueue. Did you mean "delays", a list with one delay for each retry?`);
    }
    return { delays };
  }
  if (delays.length > 0) refuse(`${where} has both delays and a waitQueue, whose own TTL is the delay. Remove one.`);
  if (attempts === undefined) refuse(`${where}.waitQueue needs retry.attempts, or the loop would never end.`);
  return {
    delays,
    waitQueue: checkDeclarableName(waitQueue, `${where}.waitQueue`),
    ...(delay !== undefined && { delay: checkTtl(delay, `${where}.delay`) }),
    attempts: checkCount(attempts, `${where}.attempts`),
  };
}

function checkDeadLetter(deadLetter: unknown, where: string): DeadLetterOptions {
  checkKeys(deadLetter, ["queue", "trustExchange"], where);
  const { queue, trustExchange = false } = deadLetter;
  if (checkBoolean(trustExchange, `${where}.trustExchange`)) {
    if (queue !== undefined) refuse(`${where} has both queue and trustExchange. Keep queue, which is the safer.`);
    return { trustExchange: true };
  }
  return queue === undefined ? {} : { queue: checkDeclarableName(queue, `${where}.queue`) };
}

/** The broker lets a message go round a loop only if a consumer rejected it, so the queue may have no other deaths. */
function checkLoop({ ttl, overflow, deliveryLimit }: QueueDefinition, where: string): void {
  const refuseDeath = (option: string, message: string, advice: string): never =>
    refuse(
      `${where}: ${option} cannot go with retry.waitQueue: ${message} would go to the wait queue and not to the DLQ, ` +
        `and the broker drops a message that goes round without being rejected. ${advice}`,
    );
  if (ttl !== undefined) refuseDeath("ttl", "an expired message", "Remove ttl.");
  if (overflow === "dead-letter") {
    refuseDeath('overflow: "dead-letter"', "the oldest message of a full queue", 'Use overflow: "refuse".');
  }
  if (deliveryLimit !== undefined) refuseDeath("deliveryLimit", "a message over the limit", "Remove deliveryLimit.");
}

function checkLimits(definition: QueueDefinition, where: string): void {
  const { type, overflow, deliveryLimit, crashIsolation } = definition;
  const limit = (["maxLength", "maxBytes"] as const).find((option) => definition[option] !== undefined);
  if (limit && !overflow) {
    refuse(
      `${where}: ${limit} needs overflow. Choose "refuse" (publishers are nacked when the queue is full) ` +
        `or "dead-letter" (the oldest messages go to the DLQ, and the broker then dead-letters at most once).`,
    );
  }
  if (overflow && !limit)
    refuse(`${where}: overflow does nothing without maxLength or maxBytes. Add one, or remove it.`);
  if (deliveryLimit === undefined) return;
  if (type === "classic") {
    refuse(
      `${where}: deliveryLimit needs a quorum queue, as a classic one counts no deliveries. Remove it or the type.`,
    );
  }
  if (crashIsolation && deliveryLimit < LEAST_LIMIT_FOR_ISOLATION) {
    refuse(
      `${where}: deliveryLimit is ${deliveryLimit}, so the broker could park healthy messages before crash isolation ` +
        `finds the guilty one. Use ${LEAST_LIMIT_FOR_ISOLATION} or more, or set crashIsolation: false.`,
    );
  }
}

function checkRoutes(definition: QueueDefinition, where: string): void {
  const { name, retry, deadLetter, bindings } = definition;
  const parked = deadLetterQueueOf(definition);
  if (retry.waitQueue === name) refuse(`${where}: retry.waitQueue is the queue itself. Name the queue with the TTL.`);
  if (retry.waitQueue !== undefined && deadLetter.trustExchange) {
    refuse(
      `${where}: deadLetter.trustExchange cannot go with retry.waitQueue: the queue's dead-letter exchange leads ` +
        "to the wait queue, so nothing would ever be parked. Name the DLQ in deadLetter.queue.",
    );
  }
  const waits = [retry.waitQueue, ...waitQueuesOf(definition).map(({ queue }) => queue)];
  const clash =
    (parked === name && "the queue itself") ||
    (parked === suspectQueueOf(name) && "its suspect queue") ||
    (waits.includes(parked) && "one of its wait queues");
  if (clash) refuse(`${where}: deadLetter.queue is ${clash}, so dead letters would not stay parked. Name another.`);
  const own = bindings.findIndex(({ exchange }) => exchange === deadLetterExchangeOf(name));
  if (own >= 0) {
    refuse(
      `${where}: bindings[${own}] binds it to its own dead-letter exchange, so dead letters would loop. Remove it.`,
    );
  }
}

function checkDerivedNames(definition: QueueDefinition, where: string): void {
  const { name, retry, deadLetter, crashIsolation } = definition;
  const ours = (retry.waitQueue === undefined || retry.delay !== undefined) && !deadLetter.trustExchange;
  const derived = [
    ...waitQueuesOf(definition).map(({ queue }) => queue),
    ...(crashIsolation ? [suspectQueueOf(name)] : []),
    ...(ours ? [deadLetterExchangeOf(name)] : []),
  ];
  for (const full of derived) checkDeclarableName(full, `${where}: name with the suffix "${full.slice(name.length)}"`);
}
