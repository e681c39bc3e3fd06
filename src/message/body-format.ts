/** How to read the bodies of some queues, where they are not JSON. */
export interface BodyFormat {
  /** Names or patterns. */
  queues: readonly string[];
  decode(bytes: Buffer): unknown;
}
