const NAME = /^[A-Za-z_]\w*$/;
const RESERVED =
  /^(?:as|break|const|continue|else|false|for|function|if|import|in|let|loop|namespace|null|package|return|true|var|void|while|constructor|prototype|__proto__)$/;

/** An object whose keys are ids would otherwise give every message fields of its own. */
const MAX_KEYS = 300;
const MAX_FIELDS = 5000;
/** The filter language nests no more loops than this. */
const MAX_LISTS = 2;

type Step = { key: string } | "item" | "size";

/** A place in a message, such as `body.items[].sku`. The messages of one analysis share one object for each place. */
export class ComparedField {
  readonly parent: ComparedField | undefined;
  readonly step: Step;
  /** The variable of the filter language that it is below. It is empty for the top of the tree. */
  readonly variable: string;
  /** Whether some message had a masked value here. */
  isMasked = false;
  readonly #children = new Map<string, ComparedField>();
  readonly #tree: { fields: number };
  readonly #lists: number;

  /** Without arguments it is the top of a tree, whose keys are the variables of the filter language. */
  constructor(parent?: ComparedField, step: Step = { key: "" }) {
    this.parent = parent;
    this.step = step;
    this.variable = parent?.variable || this.name;
    this.#tree = parent ? parent.#tree : { fields: 0 };
    this.#lists = (parent ? parent.#lists : 0) + Number(step === "item");
  }

  /** The nearest key. */
  get name(): string {
    return typeof this.step === "string" ? (this.parent?.name ?? "") : this.step.key;
  }

  get isInList(): boolean {
    return this.#lists > 0;
  }

  /** How a person would write it. */
  get label(): string {
    return this.#below(this.parent?.label ?? "");
  }

  /** `undefined` where there are too many fields, or too many lists in lists. */
  child(step: Step): ComparedField | undefined {
    const id = typeof step === "string" ? step : `.${step.key}`;
    const known = this.#children.get(id);
    if (known) return known;
    const isFull = this.#children.size >= MAX_KEYS || (this.#tree.fields >= MAX_FIELDS && this.variable !== "");
    if (isFull || (step === "item" && this.#lists >= MAX_LISTS)) return undefined;
    const child = new ComparedField(this, step);
    this.#children.set(id, child);
    this.#tree.fields++;
    return child;
  }

  /** A filter that applies `condition` to this field, or to any of its values where it is in a list. */
  where(condition: (expression: string) => string): string {
    if (!this.parent) return condition("");
    if (this.step !== "item") return this.parent.where((above) => condition(this.#below(above)));
    const item = this.#lists === 1 ? "item" : "inner";
    return this.parent.where((list) => `${list}.exists(${item}, ${condition(item)})`);
  }

  #below(above: string): string {
    if (this.step === "item") return `${above}[]`;
    if (this.step === "size") return `size(${above})`;
    const { key } = this.step;
    if (above === "") return key;
    return NAME.test(key) && !RESERVED.test(key) ? `${above}.${key}` : `${above}[${JSON.stringify(key)}]`;
  }
}
