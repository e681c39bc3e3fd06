import type { SettingKey } from "../topology/effective.js";
import type { Model } from "../topology/model/model.js";
import type { ModelQueue } from "../topology/model/queue.js";
import type { QueueRole } from "../topology/model/roles.js";
import type { Location } from "../topology/model/snapshot.js";
import type { Remedy } from "./remedy.js";

export type Severity = "error" | "warning" | "info";

export interface Problem {
  /** What would happen, in whole sentences. */
  message: string;
  remedy: Remedy;
  /** Where this case is milder than the rule's usual one. */
  severity?: Severity;
}

/** A problem that is found by looking at the whole vhost. */
export interface VhostProblem extends Problem {
  /** The queue that it is about, which may be undeclared. Empty for a problem of an exchange or a policy. */
  queue: string;
  location: Location | undefined;
}

/** What each file in `rules/` exports. */
export interface Rule {
  /** People silence findings by it, so it never changes. */
  name: string;
  severity: Severity;
  /** The roles of the queues that it checks. Default: all. */
  roles?: readonly QueueRole[];
  /** The settings that it depends on. It skips a queue for which the value of one of them is uncertain. */
  reads?: readonly SettingKey[];
  check?(queue: ModelQueue, model: Model): Problem | undefined;
  /** Runs once for a vhost. `roles` and `reads` do not apply to it. */
  checkVhost?(model: Model): VhostProblem[];
}
