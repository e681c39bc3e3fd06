import { checkDeclareArguments, checkExchangeType, type DeclareArguments, type ExchangeType } from "./arguments.js";
import type { PlannedExchange, Topology } from "./plan.js";
import { checkDeclarableName, checkKeys } from "./validation.js";

export interface ExchangeOptions {
  readonly name: string;
  /** Default: "topic". */
  readonly type?: ExchangeType;
  /** Such as `alternate-exchange`, or what a plugin's type needs. */
  readonly arguments?: DeclareArguments;
}

/** The topology of one exchange with no queues. Throws INVALID_INPUT for an unknown key or a wrong value. */
export function planExchange(options: ExchangeOptions): Topology {
  const where = "declareExchange";
  checkKeys(options as unknown, ["name", "type", "arguments"], where);
  const exchange: PlannedExchange = {
    name: checkDeclarableName(options.name, `${where}: name`),
    role: "source",
    type: checkExchangeType(options.type ?? "topic", `${where}: type`),
    typeAssumed: options.type === undefined,
    arguments: checkDeclareArguments(options.arguments ?? {}, `${where}: arguments`),
  };
  return { exchanges: [exchange], queues: [], bindings: [] };
}
