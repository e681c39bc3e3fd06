import { expect, test } from "vitest";
import { Tracker } from "../../src/alerts/tracker.js";
import { configOf, type Poll, poller } from "./fixtures.js";

test("an outage of the whole broker ends under the broker's name, although its management API returns last", () => {
  const tracker = new Tracker(configOf({ resolveAfter: "0s", rules: { brokerUnreachable: { for: "0s" } } }));
  const take = poller();
  let at = 0;
  const see = (...down: NonNullable<Poll["down"]>) => tracker.step(take({ down }, at++));
  see("management");
  see("broker", "management");
  see("management");
  expect(tracker.firing[0]?.summary).toContain("The management API is unreachable");
  expect(see()).toMatchObject([{ summary: 'The broker is unreachable for vhost "/"', advice: "The broker is down." }]);

  see("management");
  expect(see()).toMatchObject([{ summary: 'The management API is unreachable for vhost "/"' }]);
});
