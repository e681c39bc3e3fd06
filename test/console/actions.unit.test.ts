import fc from "fast-check";
import { expect, test } from "vitest";
import { asTyped, withLineEndings } from "../../web/message/line-endings.js";
import { withControlNames } from "../../web/ui/control-names.js";

test("an edit changes no line ending but those of the lines that it adds or removes", () => {
  const before = "a\r\nb\nc\rd\r\ne";
  expect(withLineEndings("a\nB\nc\nd\ne", before)).toBe("a\r\nB\nc\rd\r\ne");
  expect(withLineEndings("a\nnew\nb\nd\ne\n", before)).toBe("a\r\nnew\r\nb\nd\r\ne\r\n");
  const text = fc.string({ unit: fc.constantFrom("a", "b", "\r", "\n") });
  fc.assert(
    fc.property(text, text, (old, next) => {
      expect(withLineEndings(asTyped(old), old)).toBe(old);
      expect(asTyped(withLineEndings(asTyped(next), old))).toBe(asTyped(next));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test.each([
  ['Fix the cause, or raise the option "maxDeaths".', 'or raise "Stop after this many die again"'],
  ['Add the option "editBody" to unwrap it.', 'Tick "Unwrap a framework'],
  ['Give the option "managementUrl" to be sure.', 'the service\'s setting "managementUrl"'],
  ['"lazaret peek" with the option "archived" shows the groups.', "The Failures page shows the groups."],
  ["selection.search: It must not be empty.", "Search: It must not be empty."],
])("the console names its own controls in: %s", (text, shown) => {
  expect(withControlNames(text)).toContain(shown);
});
