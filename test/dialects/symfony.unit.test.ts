import { expect, test } from "vitest";
import { viewOfWire } from "../../src/message/decoded.js";
import { symfonyMessenger } from "../../src/message/dialects/symfony-messenger.js";
import { reset, sample } from "./samples.js";

test("only a message that did not reach Symfony's failure transport may have succeeded since", () => {
  const parked = sample("symfony-messenger-php");
  const firstAttempt = reset(parked, true);
  const warning = expect.stringContaining("has succeeded since");
  expect(symfonyMessenger.read(viewOfWire(firstAttempt, "invoices.dlq")).notes).toEqual([warning]);
  expect(symfonyMessenger.read(viewOfWire(parked, "failed")).notes).not.toContainEqual(warning);
});
