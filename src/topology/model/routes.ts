import { replayExchangeOf } from "../../message/message.js";
import { PolicyIndex } from "../policy.js";
import { ANY_KEY, exactKey, type Key, topicKey } from "./key.js";
import { type ModelQueue, resolveQueue } from "./queue.js";
import { Router, type Routing } from "./router.js";
import type { Snapshot, SnapshotBinding } from "./snapshot.js";

/** The route that a queue's dead letters take with one routing key. */
export interface Exit {
  exchange: string;
  key: Key;
  route: Routing;
}

/** The queues whose dead letters take one route to a queue. `sure` is false where they only may arrive. */
export interface IncomingRoute {
  route: Routing;
  from: ModelQueue[];
  sure: boolean;
}

/** A vhost's queues, and the first hop of their dead letters. Queues with the same route share one `Routing` object. */
export class DeadLetterRoutes {
  readonly snapshot: Snapshot;
  readonly router: Router;
  readonly queues: ReadonlyMap<string, ModelQueue>;
  readonly #inbound = new Map<string, SnapshotBinding[]>();
  readonly #exits = new Map<string, Exit[]>();
  readonly #incoming = new Map<string, IncomingRoute[]>();

  constructor(snapshot: Snapshot) {
    const { brokerVersion } = snapshot;
    const users = new PolicyIndex(snapshot.policies, brokerVersion);
    const operators = new PolicyIndex(snapshot.operatorPolicies, brokerVersion);
    this.snapshot = snapshot;
    this.router = new Router(snapshot, users);
    this.queues = new Map(
      snapshot.queues.map((queue) => [queue.name, resolveQueue(queue, users, operators, brokerVersion)]),
    );
    for (const binding of snapshot.bindings) {
      const { source, destination, destinationType } = binding;
      if (destinationType === "queue" && source !== replayExchangeOf(destination)) {
        append(this.#inbound, destination, binding);
      }
    }
    this.#connect();
  }

  /** The bindings to a queue. Its replay exchange is left out, since that only brings back what the queue had before. */
  inbound(queue: string): readonly SnapshotBinding[] {
    return this.#inbound.get(queue) ?? [];
  }

  /** One for each key that the queue's dead letters can have. None without a dead-letter exchange. */
  exits(queue: string): readonly Exit[] {
    return this.#exits.get(queue) ?? [];
  }

  /** The dead-letter routes that lead straight to a queue. */
  incoming(queue: string): readonly IncomingRoute[] {
    return this.#incoming.get(queue) ?? [];
  }

  #connect(): void {
    const all = [...this.queues.values()];
    const sentByName = new Set(
      all.map(({ settings }) => (settings.deadLetterExchange === "" ? settings.deadLetterRoutingKey : undefined)),
    );
    const users = new Map<Routing, ModelQueue[]>();
    for (const queue of all) {
      const { deadLetterExchange: exchange, deadLetterRoutingKey: fixed } = queue.settings;
      if (exchange === undefined) continue;
      const keys = fixed === undefined ? this.#arrivalKeys(queue.name, sentByName.has(queue.name)) : [exactKey(fixed)];
      const exits = keys.map((key) => ({ exchange, key, route: this.router.route(exchange, key) }));
      this.#exits.set(queue.name, exits);
      for (const route of new Set(exits.map((exit) => exit.route))) append(users, route, queue);
    }
    for (const [route, from] of users) {
      for (const name of route.queues) append(this.#incoming, name, { route, from, sure: true });
      for (const name of route.maybe) append(this.#incoming, name, { route, from, sure: false });
    }
  }

  /**
   * The keys that messages in a queue have, going by its bindings. Anyone can also publish to it by name, but that
   * counts only where there is no other way in, or where a dead-letter route does so.
   */
  #arrivalKeys(queue: string, sentByName: boolean): Key[] {
    const keys = this.inbound(queue).map(({ source, routingKey }) => {
      const type = this.router.exchange(source)?.type;
      return type === "direct" ? exactKey(routingKey) : type === "topic" ? topicKey(routingKey) : ANY_KEY;
    });
    if (sentByName || keys.length === 0) keys.push(exactKey(queue));
    return [...new Map(keys.map((key) => [`${key.exact} ${key.text}`, key])).values()];
  }
}

function append<Name, Item>(lists: Map<Name, Item[]>, name: Name, item: Item): void {
  const list = lists.get(name);
  if (list) list.push(item);
  else lists.set(name, [item]);
}
