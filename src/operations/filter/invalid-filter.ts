import { LazaretError } from "../../errors.js";

/** A mistake in a selection. `field` names the condition at fault, so that a form can show the error beside it. */
export class InvalidFilter extends LazaretError {
  readonly field: string;

  constructor(message: string, field = "where") {
    super("INVALID_INPUT", message);
    this.field = field;
  }
}
