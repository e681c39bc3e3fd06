import { isAtLeast } from "./effective.js";

/**
 * Whether `basic.nack` and a consumer timeout count towards a quorum queue's delivery limit. From RabbitMQ 4.3 on, only
 * `basic.reject` and the loss of a channel do.
 */
export function countsEveryReturn(brokerVersion: string): boolean {
  return !isAtLeast(brokerVersion, 4, 3);
}
