import { inject, onTestFinished } from "vitest";
import type { Broker, BrokerOptions } from "../../src/demo/broker/broker.js";
import { startChosenBroker } from "./chosen-broker.js";

/** The broker that all test files share. Work in a `vhost()`, and leave broker-wide state alone. */
export function sharedBroker() {
  return inject("broker");
}

/** A broker for this test alone, to kill, restart or configure. A boot takes seconds: raise the test's timeout. */
export async function ownBroker(options: BrokerOptions = {}): Promise<Broker> {
  const broker = await startChosenBroker(options);
  onTestFinished(() => broker.stop());
  return broker;
}
