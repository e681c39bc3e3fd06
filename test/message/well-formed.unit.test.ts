import fc from "fast-check";
import { expect, test } from "vitest";
import { wellFormed } from "../../src/message/export/line.js";

test("half of a surrogate pair is replaced wherever it is, and nothing else changes", () => {
  const text = fc.string({ unit: fc.constantFrom("a", "\\", "ud", "\n", "\ud83d", "\ude00", "\udfff"), maxLength: 4 });
  const failure = (type: string, cause: string) => ({ error: { type, causes: [cause] }, attempt: 1, host: null });
  fc.assert(
    fc.property(text, text, (type, cause) => {
      expect(wellFormed(failure(type, cause))).toEqual(failure(type.toWellFormed(), cause.toWellFormed()));
    }),
    { seed: 1, numRuns: 500 },
  );
});
