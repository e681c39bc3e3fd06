import { isDeepStrictEqual } from "node:util";
import type { Settings } from "../effective.js";
import { doubtIn, type PolicyIndex } from "../policy.js";
import { ANY_KEY, exactKey, type Key, KeyTrie, topicKey } from "./key.js";
import type { Snapshot, SnapshotBinding } from "./snapshot.js";

/** Where one publish goes. It is cached and shared between callers, so never change it. */
export interface Routing {
  /** `yes`: at least one queue gets the message, even if it is not known which. */
  delivered: "yes" | "no" | "unknown";
  /** These get a copy for certain. */
  queues: string[];
  /** These may get one. */
  maybe: string[];
  /** The exchanges that it may pass, the first one first. Empty when that one does not exist. */
  exchanges: string[];
  /** What it would have gone to, but does not exist. */
  missing: { kind: "queue" | "exchange"; name: string }[];
  /** Why anything is uncertain. */
  doubt: string | undefined;
}

const BUILT_IN = {
  "amq.direct": "direct",
  "amq.fanout": "fanout",
  "amq.topic": "topic",
  "amq.headers": "headers",
  "amq.match": "headers",
  "amq.rabbitmq.trace": "topic",
  "amq.rabbitmq.log": "topic",
};

/** Routes as the broker does, through exchange-to-exchange bindings and alternate exchanges. */
export class Router {
  readonly #queues: ReadonlySet<string>;
  readonly #exchanges = new Map<string, Exchange>();
  /** Exchanges whose answer, or that of an exchange behind them, may depend on the key. */
  readonly #readsKey = new Set([""]);
  readonly #routes = new Map<string, Routing>();

  constructor({ queues, exchanges, bindings }: Snapshot, policies: PolicyIndex) {
    this.#queues = new Set(queues.map(({ name }) => name));
    const builtIn = Object.entries(BUILT_IN).map(([name, type]) => ({ name, type, arguments: {} }));
    const all: Snapshot["exchanges"] = [...builtIn, ...exchanges];
    for (const { name, type, arguments: args, reportedPolicy } of all) {
      if (name === "") continue;
      const choice = policies.choose(name, "exchange", reportedPolicy);
      const own = args["alternate-exchange"];
      const alternate = own ?? choice.winner?.definition["alternate-exchange"];
      const doubt = own === undefined ? doubtIn(choice, ["alternate-exchange"])?.why : undefined;
      const exchange = new Exchange(name, type, typeof alternate === "string" ? alternate : undefined, doubt);
      exchange.arguments = args;
      this.#exchanges.set(name, exchange);
      if (type === "direct" || type === "topic" || alternate !== undefined) this.#readsKey.add(name);
    }
    for (const binding of bindings) {
      this.#exchanges.get(binding.source)?.bind(binding);
      if (binding.destinationType === "exchange") this.#readsKey.add(binding.source);
    }
  }

  /** Undefined for a missing exchange, and for the default one. */
  exchange(name: string): Exchange | undefined {
    return this.#exchanges.get(name);
  }

  /** Without `headers`, the message may have any. */
  route(exchange: string, key: Key, headers?: Settings): Routing {
    const { text, exact } = this.#readsKey.has(exchange) ? key : ANY_KEY;
    const id = JSON.stringify([exchange, text, exact, headers]);
    const route = this.#routes.get(id) ?? (exchange === "" ? this.#byName(key) : this.#walk(exchange, key, headers));
    this.#routes.set(id, route);
    return route;
  }

  #byName({ text, exact }: Key): Routing {
    const nowhere: Routing = { delivered: "no", queues: [], maybe: [], exchanges: [""], missing: [], doubt: undefined };
    if (!exact) {
      const doubt = "the default exchange routes on a key that the publisher chooses";
      return { ...nowhere, delivered: "unknown", doubt };
    }
    if (this.#queues.has(text)) return { ...nowhere, delivered: "yes", queues: [text] };
    return { ...nowhere, missing: [{ kind: "queue", name: text }] };
  }

  #walk(first: string, key: Key, headers: Settings | undefined): Routing {
    const passed = new Map<Exchange, Matches>();
    const queues = new Map<string, boolean>();
    const missing: Routing["missing"] = [];
    let doubt: string | undefined;
    // The certain paths are walked first, so that what both kinds reach counts as certain.
    const certain = new Set([first]);
    const possible = new Set<string>();
    for (const names of [certain, possible]) {
      for (const name of names) {
        if (names === possible && certain.has(name)) continue;
        const exchange = this.#exchanges.get(name);
        if (!exchange) {
          missing.push({ kind: "exchange", name });
          continue;
        }
        const matches = exchange.match(key, headers);
        passed.set(exchange, matches);
        doubt ??= matches.doubt;
        const follow = ({ destination, destinationType }: SnapshotBinding, sure: boolean): void => {
          if (destinationType === "exchange") (sure ? certain : possible).add(destination);
          else if (!this.#queues.has(destination)) missing.push({ kind: "queue", name: destination });
          else queues.set(destination, sure || queues.get(destination) === true);
        };
        for (const binding of matches.sure) follow(binding, names === certain);
        for (const binding of matches.maybe) follow(binding, false);
        if (matches.sure.length > 0) continue;
        doubt ??= exchange.alternateDoubt;
        if (exchange.alternate === undefined) continue;
        (matches.doubt || exchange.alternateDoubt ? possible : names).add(exchange.alternate);
      }
    }
    const those = (sure: boolean): string[] => [...queues.keys()].filter((name) => queues.get(name) === sure);
    const sure = those(true);
    const opaque = [...passed].some(
      ([{ type, alternateDoubt }, { sure, doubt }]) =>
        sure.length === 0 && (alternateDoubt || (doubt && isPlugin(type))),
    );
    const delivered = sure.length > 0 || this.#delivers(passed).has(first);
    return {
      delivered: delivered ? "yes" : queues.size > 0 || opaque ? "unknown" : "no",
      queues: sure,
      maybe: those(false),
      exchanges: [...passed.keys()].map(({ name }) => name),
      missing,
      doubt,
    };
  }

  /** The exchanges from which the message reaches a queue whichever bindings match, as with a catch-all alternate. */
  #delivers(passed: Map<Exchange, Matches>): Set<string> {
    const delivering = new Set<string>();
    const arrives = ({ destination, destinationType }: SnapshotBinding): boolean =>
      (destinationType === "queue" ? this.#queues : delivering).has(destination);
    for (const [{ name, type, alternate, alternateDoubt }, { sure, maybe }] of [...passed].reverse()) {
      const caught = alternate !== undefined && !alternateDoubt && !isPlugin(type) && delivering.has(alternate);
      if (sure.length > 0 ? sure.some(arrives) : caught && maybe.every(arrives)) delivering.add(name);
    }
    return delivering;
  }
}

function isPlugin(type: string): boolean {
  return !["direct", "topic", "fanout", "headers"].includes(type);
}

/** The bindings that take a message for certain, and those that may. With any of the latter, `doubt` says why. */
interface Matches {
  sure: SnapshotBinding[];
  maybe: SnapshotBinding[];
  doubt?: string;
}

/** The broker writes these as it dead-letters, and which of them it routes on depends on its version. */
const DEATH_HEADER = /^x-(death$|(first|last)-death-)/;

/** Matches a message against the bindings of one exchange, without following them further. */
export class Exchange {
  readonly bindings: SnapshotBinding[] = [];
  arguments: Settings = {};
  readonly #keys = new KeyTrie<SnapshotBinding>();

  constructor(
    readonly name: string,
    readonly type: string,
    /** From its argument or its policy. */
    readonly alternate: string | undefined,
    /** Why it is not known which alternate exchange it has. */
    readonly alternateDoubt?: string,
  ) {}

  bind(binding: SnapshotBinding): void {
    this.bindings.push(binding);
    this.#keys.add((this.type === "topic" ? topicKey : exactKey)(binding.routingKey), binding);
  }

  /** Without `headers`, the message may have any. */
  match(key: Key, headers: Settings | undefined): Matches {
    const { name, type, bindings } = this;
    if (type === "fanout") return { sure: bindings, maybe: [] };
    if (type === "direct" || type === "topic") {
      const sure = new Set(this.#keys.match(key, "every"));
      const maybe = key.exact ? [] : this.#keys.match(key, "some").filter((binding) => !sure.has(binding));
      const doubt = `${type} exchange "${name}" routes on a key that the publisher chooses`;
      return { sure: [...sure], maybe, ...(maybe.length > 0 && { doubt }) };
    }
    if (type !== "headers") {
      return { sure: [], maybe: bindings, doubt: `exchange "${name}" has type ${type}, whose routing is a plugin's` };
    }
    const verdicts = bindings.map((binding) => matchHeaders(binding.arguments, headers));
    const maybe = bindings.filter((_, i) => verdicts[i] === undefined);
    const doubt = `headers exchange "${name}" routes on headers that differ from message to message`;
    return { sure: bindings.filter((_, i) => verdicts[i]), maybe, ...(maybe.length > 0 && { doubt }) };
  }
}

/** Undefined when it depends on a header that is not known. */
function matchHeaders(wanted: Settings, headers: Settings | undefined): boolean | undefined {
  const mode = String(wanted["x-match"] ?? "all");
  const results = Object.entries(wanted)
    .filter(([name]) => name !== "x-match" && (mode.endsWith("-with-x") || !name.startsWith("x-")))
    .map(([name, value]) => {
      if (headers === undefined || DEATH_HEADER.test(name)) return undefined;
      return Object.hasOwn(headers, name) && (value === null || isDeepStrictEqual(headers[name], value));
    });
  const decisive = mode.startsWith("any");
  return results.includes(decisive) ? decisive : results.includes(undefined) ? undefined : !decisive;
}
