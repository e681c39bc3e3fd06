/** A routing key, or all that is known of one: that it matches a topic pattern. */
export interface Key {
  text: string;
  exact: boolean;
}

export const ANY_KEY: Key = { text: "#", exact: false };

export function exactKey(text: string): Key {
  return { text, exact: true };
}

/** The keys that a topic binding lets through. */
export function topicKey(pattern: string): Key {
  return { text: pattern, exact: !wordsOf(pattern).some(isWildcard) };
}

/** The empty key has no words, so "*" does not match it. */
export function wordsOf(key: string): string[] {
  return key === "" ? [] : key.split(".");
}

export function isWildcard(word: string): boolean {
  return word === "*" || word === "#";
}

/** For a sentence: `key "a.b"`, `a key like "a.*"` or `any key`. */
export function describeKey({ text, exact }: Key): string {
  return exact ? `key "${text}"` : text === "#" ? "any key" : `a key like "${text}"`;
}

interface Node<Value> {
  values: Value[];
  words: Map<string, Node<Value>>;
  star?: Node<Value>;
  hash?: Node<Value>;
  /** Reached by "#", so it takes any number of further words. */
  repeats: boolean;
}

/** The binding keys of a direct or topic exchange, word by word, so that a look-up does not try every binding. */
export class KeyTrie<Value> {
  readonly #root = newNode<Value>();

  /** In an exact key, "*" and "#" are words like any other. */
  add({ text, exact }: Key, value: Value): void {
    let node = this.#root;
    for (const word of wordsOf(text)) {
      if (!exact && word === "*") node = node.star ??= newNode();
      else if (!exact && word === "#") node = node.hash ??= newNode(true);
      else {
        const next = node.words.get(word) ?? newNode();
        node.words.set(word, next);
        node = next;
      }
    }
    node.values.push(value);
  }

  /**
   * The values whose binding matches `every` key that `key` stands for, or at least `some`.
   * A key that is only known by its pattern is taken never to hold a literal "*" or "#".
   */
  match(key: Key, keys: "every" | "some"): Value[] {
    const words = wordsOf(key.text);
    const reached = Array.from({ length: words.length + 1 }, () => new Set<Node<Value>>());
    reached[0]?.add(this.#root);
    // A set that grows while it is iterated yields its new members too.
    for (const [i, here] of reached.entries()) {
      const [word, next] = [words[i], reached[i + 1]];
      const wild = !key.exact && word !== undefined && isWildcard(word);
      for (const node of here) {
        if (node.hash) here.add(node.hash);
        if (word === undefined || next === undefined) continue;
        const many = wild && word === "#";
        if (node.repeats || (many && keys === "some")) next.add(node);
        if (node.star && !many) next.add(node.star);
        const same = wild ? undefined : node.words.get(word);
        if (same) next.add(same);
        if (!wild || keys === "every") continue;
        if (node.star && many) here.add(node.star);
        for (const [other, child] of node.words) if (!isWildcard(other)) (many ? here : next).add(child);
      }
    }
    return [...(reached.at(-1) ?? [])].flatMap((node) => node.values);
  }
}

function newNode<Value>(repeats = false): Node<Value> {
  return { values: [], words: new Map(), repeats };
}
