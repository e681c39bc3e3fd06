import type { ApiSelection } from "../../src/server/schemas/fields";

/** The messages that an action is for. */
export interface Target {
  vhost: string;
  queue: string;
  from: "archive" | "queue";
  selection: ApiSelection;
  /** For one message that is on show: its version there. */
  version?: string;
  /** For people, such as "3 selected messages". */
  what: string;
}
