import { Refusal } from "../../auth/refusal.js";
import { hasCode } from "../../errors.js";
import { compileFilter } from "../../operations/filter/filter.js";
import { LIMITS } from "../schemas/limits.js";
import type { Entry } from "./shelf.js";

/** A request's filter. Its errors name their input, so that a form can show them in place. */
export interface Filter {
  selects(entry: Entry): boolean;
  warnings(): string[];
  /** After a whole pass: throws where selecting nothing looks like a typo. */
  assertDecided(): void;
}

export async function requestFilter(
  { where, search, since }: { where?: string; search?: string; since?: string },
  queue: string,
): Promise<Filter> {
  await compileFilter({ since }, queue).catch(blame("since"));
  const selection = await compileFilter({ where, search, since, deadlineMs: LIMITS.filterMs }, queue).catch(
    blame("where"),
  );
  const blamingWhere = <Result>(work: () => Result): Result => {
    try {
      return work();
    } catch (error) {
      return blame("where")(error);
    }
  };
  return {
    selects: ({ seen }) => blamingWhere(() => selection.selects(seen)),
    warnings: () => selection.warnings(),
    assertDecided: () => blamingWhere(() => selection.assertDecided()),
  };
}

function blame(field: string): (error: unknown) => never {
  return (error) => {
    throw hasCode(error, "INVALID_INPUT") ? new Refusal("INVALID_INPUT", error.message, field) : error;
  };
}
