/** Whether a broker's version, such as "4.3.0-rc.1", is of the release line `major.minor` or a later one. */
export function isAtLeast(brokerVersion: string, major: number, minor = 0): boolean {
  const [itsMajor = 0, itsMinor = 0] = brokerVersion.split(".").map((part) => Number.parseInt(part, 10));
  return itsMajor > major || (itsMajor === major && itsMinor >= minor);
}

/**
 * Whether `basic.nack` and a consumer timeout count towards a quorum queue's delivery limit. From RabbitMQ 4.3 on, only
 * `basic.reject` and the loss of a channel do.
 */
export function countsEveryReturn(brokerVersion: string): boolean {
  return !isAtLeast(brokerVersion, 4, 3);
}
