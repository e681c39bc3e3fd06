import type { ApiSelection } from "../../src/server/schemas/fields";

/** The messages that an action is for. */
export interface Target {
  vhost: string;
  queue: string;
  from: "archive" | "queue";
  selection: ApiSelection;
  /** The expression by which the page splits them. A replay offers one canary for each value. */
  groupBy?: string;
  /** For one message that is on show: its version there. */
  version?: string;
  /** For people, such as "3 selected messages". */
  what: string;
}
