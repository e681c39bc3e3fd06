import type { ApiErrorCode } from "./schemas/error.js";

/** A request that the API turns down for a reason of its own. `field` names the input at fault. */
export class Refusal extends Error {
  readonly code: ApiErrorCode;
  readonly field: string | null;

  constructor(code: ApiErrorCode, message: string, field: string | null = null) {
    super(message);
    this.code = code;
    this.field = field;
  }
}
