import { type Broker, type BrokerOptions, startBroker } from "../../src/demo/broker/broker.js";

/**
 * Starts the RabbitMQ that this run tests: the installation in LAZARET_TEST_BROKER_HOME, or else the version in
 * LAZARET_TEST_BROKER_VERSION, or else the default one. The caller stops it.
 */
export function startChosenBroker(options: BrokerOptions = {}): Promise<Broker> {
  const { LAZARET_TEST_BROKER_HOME: home, LAZARET_TEST_BROKER_VERSION: version } = process.env;
  const chosen = home && !options.version ? { home } : { version: version || undefined };
  return startBroker({ ...chosen, ...options });
}
