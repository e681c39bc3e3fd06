import { isLosslessNumber, parse } from "lossless-json";
import { isRecord } from "../../topology/validation.js";

/**
 * The string or number at `path` in a JSON body, as text, so that a 64-bit id stays whole.
 * `undefined` for anything else, since the user can edit a body into any shape.
 */
export function jsonField(body: Buffer, ...path: string[]): string | undefined {
  try {
    const value = path.reduce((at, key) => (isRecord(at) ? at[key] : undefined), parse(body.toString()));
    return typeof value === "string" || isLosslessNumber(value) ? String(value) : undefined;
  } catch {
    return undefined;
  }
}
