import { Scope } from "@nestjs/common";
import type { ModulesContainer } from "@nestjs/core";
import type { Handler } from "../consumer/handler.js";
import type { ConsumeOptions } from "../consumer/options.js";
import { checkDefinition, type QueueDefinition } from "../topology/definition.js";
import { refuse } from "../topology/validation.js";

/** One use of `@Consume`. */
interface Mark {
  readonly key: string | symbol;
  readonly queue: QueueDefinition<unknown>;
  readonly options: ConsumeOptions | ((instance: never) => ConsumeOptions);
}

/** The arguments for one `client.consume`. */
export interface FoundHandler {
  readonly queue: QueueDefinition<unknown>;
  readonly handler: Handler;
  readonly options: ConsumeOptions;
}

/** Kept by prototype and not on the method, which another decorator may replace. */
const marksByPrototype = new WeakMap<object, Mark[]>();

/**
 * Makes a public method or property of a provider or a controller the handler of `queue`. `options` are those of
 * `client.consume`, or a function that makes them from the instance, for options that need an injected provider.
 */
export function Consume<Body, Instance = unknown>(
  queue: QueueDefinition<Body>,
  options: ConsumeOptions | ((instance: Instance) => ConsumeOptions) = {},
): <Key extends string | symbol>(prototype: Instance & Record<Key, Handler<Body>>, key: Key) => void {
  const { name } = checkDefinition(queue);
  return (prototype, key) => {
    if (typeof prototype !== "object") refuse(`@Consume of "${name}" must be on a member that is not static.`);
    const mark = { key, queue, options } as Mark;
    marksByPrototype.set(prototype, [...(marksByPrototype.get(prototype) ?? []), mark]);
  };
}

/** An instance's marks with the inherited ones. A subclass that marks a member again replaces its parent's marks. */
function marksOf(instance: object): Mark[] {
  const prototype: object | null = Object.getPrototypeOf(instance);
  if (!prototype) return [];
  const own = marksByPrototype.get(prototype) ?? [];
  return [...own, ...marksOf(prototype).filter((inherited) => !own.some(({ key }) => key === inherited.key))];
}

/** Every handler in the application, once for each instance, however many tokens provide that instance. */
export function findHandlers(modules: ModulesContainer): FoundHandler[] {
  const found: FoundHandler[] = [];
  const seen = new Set<object>();
  const wrappers = [...modules.values()].flatMap((each) => [...each.providers.values(), ...each.controllers.values()]);
  for (const wrapper of wrappers) {
    const instance = wrapper.instance as Record<string | symbol, unknown> | null;
    if (typeof instance !== "object" || instance === null || seen.has(instance)) continue;
    seen.add(instance);
    for (const { key, queue, options } of marksOf(instance)) {
      const where = `${instance.constructor.name}.${String(key)}, the handler of "${queue.name}",`;
      if (wrapper.scope === Scope.TRANSIENT || !wrapper.isDependencyTreeStatic()) {
        refuse(
          `${where} must be in a singleton. Its class is transient, request-scoped, or injects what is request-scoped.`,
        );
      }
      const member = instance[key];
      if (typeof member !== "function") refuse(`${where} is not a function.`);
      const handler = Object.hasOwn(instance, key) ? member : member.bind(instance);
      found.push({ queue, handler, options: typeof options === "function" ? options(instance as never) : options });
    }
  }
  return found;
}
