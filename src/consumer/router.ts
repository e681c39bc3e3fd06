import type { StandardSchemaV1 } from "@standard-schema/spec";
import { checkSchema } from "../topology/definition.js";
import { KeyTrie, topicKey } from "../topology/model/key.js";
import { checkKeys, checkList, checkShortString, isRecord, quote, refuse } from "../topology/validation.js";
import { schemaError } from "./body.js";
import type { Handler, Message } from "./handler.js";
import { UnmatchedError } from "./handler-errors.js";

/** Which messages a route takes. With both `routingKey` and `type`, both must match. */
export interface RouteOptions<Body = unknown> {
  /** The publisher's key, or a pattern as in a topic binding: `*` is one word, and `#` any number of words. */
  readonly routingKey?: string;
  /** The message's `type` property, exactly. */
  readonly type?: string;
  /** Runs after the queue's own `decode` and `schema`. Its output is `message.body`. */
  readonly schema?: StandardSchemaV1<unknown, Body>;
}

/** Made by `route`, for `router`. */
export interface Route extends RouteOptions {
  readonly handler: Handler;
}

/** One kind of message and its handler. A body that fails the schema is parked as `invalid`. */
export function route<Body = unknown>(options: RouteOptions<Body>, handler: Handler<NoInfer<Body>>): Route {
  checkKeys(options as unknown, ["routingKey", "type", "schema"], "A route");
  const { routingKey, type, schema } = options;
  if (routingKey === undefined && type === undefined) {
    refuse('A route needs a routingKey or a type. To take every message, use routingKey: "#".');
  }
  if (routingKey !== undefined) checkShortString(routingKey, "A route's routingKey");
  if (type !== undefined) checkShortString(type, "A route's type");
  const where = `The route for ${quote(routingKey ?? type)}`;
  checkSchema(schema, `${where}: schema`);
  if (typeof handler !== "function") refuse(`${where} needs a handler function.`);
  return Object.freeze({ routingKey, type, schema, handler: handler as Handler });
}

/** A handler that gives each message to the first route that matches it. With none, it is parked as `unmatched`. */
export function router(routes: readonly Route[]): Handler {
  const list = checkList(routes, "A router's routes") as Route[];
  if (list.length === 0) refuse("A router needs at least one route.");
  const positions = new KeyTrie<number>();
  for (const [position, each] of list.entries()) {
    const where = `A router's route ${position + 1}`;
    if (!isRecord(each) || typeof each.handler !== "function") refuse(`${where} must be made by route().`);
    const key = topicKey(each.routingKey ?? "#");
    const earlier = firstOfType(list, positions.match(key, "every"), each.type);
    if (earlier !== undefined) {
      refuse(
        `${where} would never run, because route ${earlier + 1} takes all its messages. Put it first, or remove it.`,
      );
    }
    positions.add(key, position);
  }

  return async (message, context) => {
    const matching = positions.match({ text: message.routingKey, exact: true }, "every");
    const position = firstOfType(list, matching, message.properties.type);
    if (position === undefined) throw unmatched(message);
    const { schema, handler } = list[position] as Route;
    if (!schema) return handler(message, context);
    const result = await schema["~standard"].validate(message.body);
    if (result.issues) throw schemaError(result.issues);
    return handler({ ...message, body: result.value }, context);
  };
}

/** The lowest of `positions` whose route takes messages of this type. */
function firstOfType(routes: readonly Route[], positions: number[], type: string | undefined): number | undefined {
  return positions.sort((a, b) => a - b).find((position) => (routes[position]?.type ?? type) === type);
}

function unmatched({ routingKey, properties: { type } }: Message): UnmatchedError {
  const typed = type === undefined ? "no type" : `the type ${quote(type)}`;
  return new UnmatchedError(`No route takes a message with the routing key ${quote(routingKey)} and ${typed}.`);
}
