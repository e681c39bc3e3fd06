import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { declareMissing, type Inspection, inspectTopology, type ObjectState } from "../../amqp/declare.js";
import { openAny, urlsOf } from "../../amqp/nodes.js";
import { LazaretError, messageOf } from "../../errors.js";
import { MAX_FILE_BYTES, parseDefinitions } from "../../topology/file.js";
import { mergeTopologies, type PlannedQueue, planTopology, type Topology } from "../../topology/plan.js";
import { plainConsumerWarnings } from "../../topology/warnings.js";
import type { CliCommand } from "../command.js";
import type { CommandContext } from "../context.js";
import { EXIT } from "../exit.js";
import { note, print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { table } from "../table.js";

type State = ObjectState | "created";

/** What `--json` prints. */
interface Report extends Pick<Inspection, "bindings" | "conflicts"> {
  dryRun: boolean;
  applied: boolean;
  exchanges: { name: string; role: string; state: State }[];
  queues: (PlannedQueue & { state: State })[];
  /** What the definitions ask for that only a consumer can do. */
  warnings: string[];
}

export const command: CliCommand<{ dryRun?: boolean }> = {
  configure(command) {
    command
      .description(
        "Declare the queues in a YAML or JSON file, with their wait queues, DLQs and bindings. " +
          "It only creates what is missing, so it does not ask and is safe to repeat. " +
          "If anything exists with other settings, it says which, creates nothing and exits with 1.",
      )
      .argument("<file>", "the definitions, such as {queues: [{name: orders}]}")
      .option("--dry-run", "compare the file with the broker, and change nothing");
  },

  examples: [
    "lazaret apply queues.yaml --dry-run",
    "lazaret apply queues.yaml --url amqps://deploy@mq.example.com/shop --ca ca.pem",
    "lazaret apply queues.json --json",
  ],

  async run([file = ""], { dryRun = false }, context) {
    const definitions = parseDefinitions(await read(file), file);
    const topology = mergeTopologies(definitions.map(planTopology));
    const report = reportOf(await apply(topology, dryRun, context), dryRun, plainConsumerWarnings(definitions));
    if (context.json) printJson(report);
    else print(describe(report));
    for (const { message } of report.conflicts) note(`\n${printable(message)}`);
    return report.conflicts.length > 0 ? EXIT.undone : EXIT.done;
  },
};

/** Stops one byte past the limit, which is enough for the parser to refuse the file. */
async function read(file: string): Promise<string> {
  try {
    return (await buffer(createReadStream(file, { end: MAX_FILE_BYTES }))).toString();
  } catch (cause) {
    throw new LazaretError("INVALID_INPUT", `Cannot read ${file}: ${messageOf(cause)}.`, { cause });
  }
}

async function apply(topology: Topology, dryRun: boolean, context: CommandContext): Promise<Inspection> {
  const { tls, signal } = context;
  const { connection } = await openAny(urlsOf(context), { name: "lazaret apply", tls });
  // Stopping at any point is safe: the next run creates the rest.
  signal.addEventListener("abort", () => void connection.close());
  try {
    signal.throwIfAborted();
    const inspection = await inspectTopology(connection, topology);
    if (!dryRun && inspection.conflicts.length === 0) await declareMissing(connection, inspection);
    return inspection;
  } catch (error) {
    signal.throwIfAborted();
    throw error;
  } finally {
    await connection.close();
  }
}

function reportOf({ exchanges, queues, bindings, conflicts }: Inspection, dryRun: boolean, warnings: string[]): Report {
  const applied = !dryRun && conflicts.length === 0;
  const now = (state: ObjectState): State => (applied && state === "missing" ? "created" : state);
  return {
    dryRun,
    applied,
    exchanges: exchanges.map(({ name, role, state }) => ({ name, role, state: now(state) })),
    queues: queues.map((queue) => ({ ...queue, state: now(queue.state) })),
    bindings,
    conflicts,
    warnings,
  };
}

function describe({ applied, exchanges, queues, bindings, conflicts, warnings }: Report): string {
  const objects = [
    ...queues.map(({ name, role, state }) => [name, `${role} queue`, state]),
    ...exchanges.map(({ name, role, state }) => [name, `${role} exchange`, state]),
  ];
  const count = (wanted: State): number => [...queues, ...exchanges].filter(({ state }) => state === wanted).length;
  const summary = applied
    ? `Created ${count("created")}; ${count("exists")} there already. Every binding is in place.`
    : conflicts.length > 0
      ? `Nothing was changed: ${conflicts.length} in conflict with the file.`
      : `Dry run: would create ${count("missing")}; ${count("exists")} there already.`;
  const routes = bindings.map(({ exchange, routingKey, arguments: headers, queue }) => [
    exchange,
    Object.keys(headers).length > 0 ? JSON.stringify(headers) : routingKey,
    queue,
  ]);
  return [
    table(["Name", "Kind", "State"], objects),
    table(["Exchange", "Binding", "Queue"], routes),
    ...warnings.map((warning) => `Warning: ${printable(warning)}\n`),
    summary,
  ].join("\n");
}
