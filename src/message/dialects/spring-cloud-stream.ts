import type { Dialect } from "./dialect.js";
import { nameOrNull } from "./formats/values.js";
import { springAmqp } from "./spring-amqp.js";

/** Spring Cloud Stream's `republishToDlq`: Spring AMQP's headers, with the consumer's queue as the routing key. */
export const springCloudStream: Dialect = {
  name: "spring-cloud-stream",
  recognises: ({ headers, exchange, routingKey, queue }) =>
    "x-exception-stacktrace" in headers &&
    routingKey !== null &&
    routingKey !== queue &&
    !routingKey.startsWith("error.") &&
    (exchange?.endsWith("DLX") === true || queue === `${routingKey}.dlq`),

  read(view) {
    const { failure, notes = [], ...record } = springAmqp.read(view);
    return {
      ...record,
      failure: { ...failure, failedQueue: failure.failedQueue ?? nameOrNull(view.routingKey) },
      notes: [...notes, "The failing queue is derived from the routing key, which by default is its name."],
    };
  },

  headers: springAmqp.headers,
};
