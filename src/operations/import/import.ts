import { LazaretError } from "../../errors.js";
import { Inspector } from "../../queue/inspector.js";
import { type BrokerAccess, BrokerSession } from "../../queue/session.js";
import type { ReplayControls } from "../replay/engine.js";
import type { SkipReason } from "../replay/report.js";
import type { CheckedInput } from "./check.js";
import type { LineRange } from "./line-set.js";
import { ImportPass } from "./pass.js";

export interface ImportRequest {
  /** One queue for all. Default: each message's own. */
  to?: string;
  dryRun?: boolean;
  /** Send also where the routing key has to change and a death could then be lost. */
  allowKeyChange?: boolean;
  /** How long to wait for room in a full queue. Default: 10 s. */
  roomTimeoutMs?: number;
}

/** `total` is always `imported + failed + skipped`. */
export interface ImportReport {
  dryRun: boolean;
  total: number;
  imported: number;
  failed: number;
  /** Was not tried: a dry run or an interruption. */
  skipped: number;
  queues: { queue: string | null; total: number; imported: number }[];
  /** The lines that were not imported, or in a dry run could not be. */
  notImported: { count: number; lines: LineRange[] };
  edited: CheckedInput["edited"];
  incomplete: boolean;
  reasons: (SkipReason & { count: number })[];
  stopped: string | null;
  /** Whether it stopped because the connection was lost. */
  unreachable: boolean;
  warnings: string[];
}

const DEFAULT_ROOM_TIMEOUT_MS = 10_000;

/** Sends the messages of an export back, with their routing keys and their history. `checkInput` gives `checked`. */
export async function importMessages(
  broker: BrokerAccess,
  checked: CheckedInput,
  { to, dryRun = false, allowKeyChange = false, roomTimeoutMs = DEFAULT_ROOM_TIMEOUT_MS }: ImportRequest = {},
  controls: ReplayControls = {},
): Promise<ImportReport> {
  if (to !== undefined && (to === "" || Buffer.byteLength(to) > 255)) {
    throw new LazaretError("INVALID_INPUT", "A queue's name must have 1 to 255 bytes.");
  }
  return BrokerSession.run(broker, "lazaret import", async (session) => {
    const options = { ...controls, to, dryRun, allowKeyChange, roomTimeoutMs };
    const pass = new ImportPass(session, new Inspector(session, broker.management), checked, options);
    const ending = await pass.run();
    const { replayed: imported, failed, skipped } = pass.tally.counts;
    const { destinations, reasons } = pass.tally.details();
    const { total, edited, incomplete } = checked;
    return {
      ...{ dryRun, total, imported, failed, skipped },
      queues: destinations.map(({ queue, selected, replayed }) => ({ queue, total: selected, imported: replayed })),
      notImported: { count: pass.left.count, lines: pass.left.ranges() },
      ...{ edited, incomplete, reasons, ...ending },
      warnings: [...checked.warnings, ...session.warnings],
    };
  });
}
