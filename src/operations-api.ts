import { parseAddress } from "./amqp/address.js";
import type { TlsOptions } from "./amqp/connection.js";
import { parseNodes, urlsOf } from "./amqp/nodes.js";
import { openArchive } from "./archive/database.js";
import { type AuditReport, audit } from "./audit/audit.js";
import { compileSilences } from "./audit/silence.js";
import { parseReason } from "./auth/reason.js";
import { LazaretError } from "./errors.js";
import { operationsWithArchive } from "./jobs/foreground.js";
import { ManagementClient } from "./management/client.js";
import { clusterEndpoint } from "./management/endpoint.js";
import { type Shown, show } from "./message/shown.js";
import type { DiscardReport } from "./operations/discard.js";
import type { ExportReport } from "./operations/export.js";
import type { Selection } from "./operations/filter/filter.js";
import { readModels } from "./operations/list.js";
import { type MessageRequest, type Operations, operationsOn } from "./operations/operations.js";
import type { PeekReport } from "./operations/peek.js";
import type { ReplayReport } from "./operations/replay/report.js";
import type { ReplayOptions } from "./operations/replay/request.js";
import type { Controls } from "./operations/select.js";
import { ExportFile } from "./queue/export-file.js";
import type { SharedConfig } from "./server/config/formats.js";

// The package's entry point `lazaret/operations`. All that it exports is a contract.

export type { AuditReport, DiscardReport, ExportReport, PeekReport, ReplayReport, Shown as PeekedMessage };

export interface OpenOperationsOptions {
  /** The broker and vhost. For a cluster, several URLs with commas between. */
  url: string;
  /** The management API. Default: guessed, for a broker on port 5672 or 5671. */
  managementUrl?: string;
  tls?: TlsOptions;
  /** An archive that exists: a SQLite file or a `postgres://` URL. Changes are then written to its action log. */
  db?: string;
  /** The path of the service's config. Only `dialects`, `bodies` and `requireReason` are read from it. */
  config?: string;
  /** Who the action log says did it. Default: `program`. */
  actor?: string;
  /** `false`: write no kept files of messages that a queue may drop. */
  keep?: boolean;
}

/** Which messages an operation is about. A message must meet every condition that is given. */
export interface MessageOptions extends Pick<Selection, "where" | "search" | "group" | "since" | "limit">, Controls {
  /** The dead-letter queue. */
  queue: string;
  /** Work on that queue's open messages in the archive, and not on the queue. */
  archived?: boolean;
}

export interface PeekOptions extends MessageOptions {
  /** Gets each selected message, as `lazaret peek --json --full` shows it. The reading waits for it. */
  onMessage?(message: Shown): void | Promise<void>;
}

interface LoggedOptions extends MessageOptions {
  /** Why, for the action log. The config can require it for a replay or a discard. */
  reason?: string;
}

export interface ReplayMessagesOptions extends LoggedOptions, Omit<ReplayOptions, "roomTimeoutMs"> {
  /** Report what would be replayed, and send nothing. */
  dryRun?: boolean;
}

export interface ExportOptions extends LoggedOptions {
  /** A new file, which only its owner can read. One that exists is never overwritten. */
  out: string;
}

export interface DiscardOptions extends LoggedOptions {
  /** A new file for the copy. A discard from a live queue needs it. */
  out?: string;
}

/** Each method opens its own connections, and resolves to what the command of the same name prints with `--json`. */
export interface DeadLetterOperations {
  /** Groups the selected messages by failure, and leaves them all where they are. */
  peek(options: PeekOptions): Promise<PeekReport>;
  /** Sends each selected message back. One that cannot go stays, and the report says why. */
  replay(options: ReplayMessagesOptions): Promise<ReplayReport>;
  /** Removes the selected messages, each only after its copy is on disk. */
  discard(options: DiscardOptions): Promise<DiscardReport>;
  /** Writes the selected messages to a file, and leaves them all where they are. */
  export(options: ExportOptions): Promise<ExportReport>;
  /** Finds where the vhost can lose a message. `ignore` takes entries such as `no-dlx:metrics.*`. */
  audit(options?: { ignore?: readonly string[] }): Promise<AuditReport>;
  /** Closes the archive. Call it when every operation has ended. */
  close(): Promise<void>;
}

const SHARED = ["queue", "archived", "where", "search", "group", "since", "limit", "signal", "onProgress"];
const REPLAY = ["to", "dryRun", "canary", "canaryWaitMs", "rate", "maxDeaths", "allowKeyChange", "editBody"];

/** The operations of the CLI, for a program. It opens the archive, and does not connect to the broker yet. */
export async function openOperations(options: OpenOperationsOptions): Promise<DeadLetterOperations> {
  checkKeys(options, ["url", "managementUrl", "tls", "db", "config", "actor", "keep"]);
  const { tls, db, config, actor = "program" } = options;
  const nodes = parseNodes(options.url);
  const { vhost } = parseAddress(nodes.url);
  const endpoint = clusterEndpoint(urlsOf(nodes), options.managementUrl);
  const management = endpoint && new ManagementClient(endpoint, { tls });
  const broker = { ...nodes, tls, management, keep: options.keep === false ? (false as const) : undefined };
  const { formats, requireReason }: Partial<SharedConfig> =
    config === undefined
      ? {}
      : await (await import("./server/config/formats.js")).readSharedConfig(config, process.env);
  const archive = db === undefined ? undefined : await openArchive(db, { create: false });

  async function operationsFor(reason?: string): Promise<Operations> {
    const caller = { name: actor, role: "operator", reason: parseReason(reason), requireReason } as const;
    return archive
      ? operationsWithArchive(archive, broker, caller, formats)
      : operationsOn(broker, caller, { formats });
  }

  function requestOf(given: MessageOptions, own: readonly string[]): MessageRequest {
    checkKeys(given, [...SHARED, ...own]);
    const { queue, archived, where, search, group, since, limit } = given;
    // Elsewhere an empty list means no condition, which here would let a slip select everything.
    if (group !== undefined && !(Array.isArray(group) && group.length > 0)) {
      throw new LazaretError("INVALID_INPUT", 'The option "group" takes a list of at least one id.');
    }
    return { vhost, queue, from: archived ? "archive" : "queue", selection: { where, search, group, since, limit } };
  }

  return {
    async peek(given) {
      const { signal, onProgress, onMessage } = given;
      return (await operationsFor()).peek(requestOf(given, ["onMessage"]), {
        signal,
        onProgress,
        async onMessages(batch) {
          for (const { examined } of batch) await onMessage?.(show(examined, Number.POSITIVE_INFINITY));
        },
      });
    },

    async replay(given) {
      const { signal, onProgress, dryRun, to, canary, canaryWaitMs, rate, maxDeaths, allowKeyChange, editBody } = given;
      const request = {
        ...requestOf(given, [...REPLAY, "reason"]),
        to,
        canary,
        canaryWaitMs,
        rate,
        maxDeaths,
        allowKeyChange,
        editBody,
      };
      const operations = await operationsFor(given.reason);
      if (!dryRun) return operations.replay(request, { signal, onProgress });
      const planned = await operations.planReplay(request, { signal, onProgress });
      await planned.close();
      return planned.report;
    },

    async discard(given) {
      const { signal, onProgress, out } = given;
      const request = requestOf(given, ["out", "reason"]);
      const operations = await operationsFor(given.reason);
      const copy = out === undefined ? undefined : await ExportFile.create(out);
      return operations.discard(request, { signal, onProgress, copy }).finally(() => copy?.close());
    },

    async export(given) {
      const { signal, onProgress, out } = given;
      const request = requestOf(given, ["out", "reason"]);
      const operations = await operationsFor(given.reason);
      const file = await ExportFile.create(out);
      let report: ExportReport | undefined;
      try {
        report = await operations.export(request, file, { signal, onProgress });
        return report;
      } finally {
        await file.close({ keepEmpty: report !== undefined });
      }
    },

    async audit({ ignore = [] } = {}) {
      if (management) return audit(await readModels(management), compileSilences(ignore));
      throw new LazaretError("INVALID_INPUT", 'An audit needs the management API. Give the option "managementUrl".');
    },

    async close() {
      await archive?.close();
    },
  };
}

/** A misspelt condition must not select every message. */
function checkKeys(given: object, known: readonly string[]): void {
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown === undefined) return;
  throw new LazaretError("INVALID_INPUT", `There is no option "${unknown}". The options are: ${known.join(", ")}.`);
}
