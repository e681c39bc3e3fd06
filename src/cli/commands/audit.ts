import { InvalidArgumentError, Option } from "commander";
import { type AuditReport, audit, type Finding } from "../../audit/audit.js";
import { mermaidOf } from "../../audit/mermaid.js";
import { compileSilences } from "../../audit/silence.js";
import { graphOf } from "../../topology/model/graph.js";
import { Model } from "../../topology/model/model.js";
import { parseTopologyFiles } from "../../topology/sources/files.js";
import { refuse } from "../../topology/validation.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure } from "../figures.js";
import { withFlags } from "../flags.js";
import { addVhostOptions, liveModels, type VhostOptions } from "../models.js";
import { print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { table } from "../table.js";
import { nameOfPath, readLimited, readTopologyFiles } from "../topology-files.js";

interface Options extends VhostOptions {
  definitions?: string[];
  brokerVersion?: string;
  ignore?: string[];
  ignoreFile?: string;
  format?: "table" | "json" | "mermaid";
}

/** Of each rule. A terminal is no place for ten thousand findings. */
const FINDINGS_SHOWN = 20;

export const command: CliCommand<Options> = {
  configure(command) {
    command
      .description(
        "Find where a broker can lose a message, and how to fix it. It reads a live broker, for which the " +
          '"management" tag is enough, or a definitions file. It changes nothing, and exits with 1 if it finds an error.',
      )
      .option(
        "--definitions <path...>",
        'audit files or folders, with no broker: definitions, Kubernetes manifests or Helm values; "-" is standard input',
      )
      .option("--broker-version <version>", "judge the file as this RabbitMQ would, such as 3.13", parseVersion)
      .option(
        "--ignore <rule[:queue]>",
        'silence a rule, or a rule for some queues; "*" is a wildcard; repeat it for several',
        (entry: string, earlier: string[] = []) => [...earlier, entry],
      )
      .option("--ignore-file <file>", 'the same, one on each line; a line that starts with "#" is a comment')
      .addOption(
        new Option("--format <format>", "mermaid draws the dead-letter routes").choices(["table", "json", "mermaid"]),
      );
    addVhostOptions(command);
  },

  examples: [
    "lazaret audit --url amqp://ops@mq.example.com/shop",
    "lazaret audit --definitions definitions.json --ignore 'no-dlx:metrics.*'",
    "lazaret audit --all-vhosts --format mermaid > routes.mmd",
  ],

  async run(_, options, context) {
    const { definitions, ignore = [], ignoreFile, format = context.json ? "json" : "table" } = options;
    if (context.json && format !== "json") refuse(`--json and --format ${format} contradict each other. Give one.`);
    if (definitions === undefined && options.brokerVersion !== undefined) {
      refuse("--broker-version is for --definitions. A live broker states its own version.");
    }
    const silenced = compileSilences([...ignore, ...(ignoreFile === undefined ? [] : await linesOf(ignoreFile))]);
    const models =
      definitions === undefined ? await liveModels(context, options) : await modelsIn(definitions, options);
    const report = audit(models, silenced);
    warn(report.notes);
    if (format === "json") printJson({ ...report, notes: withFlags(report.notes) });
    else print(format === "mermaid" ? mermaidOf(models.map(graphOf)) : describe(report, models));
    return report.summary.error > 0 ? EXIT.undone : EXIT.done;
  },
};

function parseVersion(text: string): string {
  if (/^\d+\.\d+(\.\d+)?$/.test(text)) return text;
  throw new InvalidArgumentError("Write it as 3.13 or 4.2.5.");
}

async function linesOf(file: string): Promise<string[]> {
  const lines = new TextDecoder().decode(await readLimited(file)).split("\n");
  return lines.map((line) => line.trim()).filter((line) => line !== "" && !line.startsWith("#"));
}

async function modelsIn(paths: string[], { brokerVersion, vhost: wanted }: Options): Promise<Model[]> {
  const name = paths.length === 1 ? paths.map(nameOfPath).join() : "The input";
  const snapshots = parseTopologyFiles(await readTopologyFiles(paths), name, { brokerVersion });
  const absent = wanted?.find((vhost) => !snapshots.some((snapshot) => snapshot.vhost === vhost));
  if (absent !== undefined) refuse(`${name} has no vhost "${absent}". Check the name, or leave out --vhost.`);
  return snapshots.filter(({ vhost }) => wanted?.includes(vhost) ?? true).map((snapshot) => new Model(snapshot));
}

function describe({ findings, summary }: AuditReport, models: Model[]): string {
  const count = (n: number, noun: string): string => `${figure(n)} ${noun}${n === 1 ? "" : "s"}`;
  const total =
    `${count(summary.error, "error")}, ${count(summary.warning, "warning")} and ${figure(summary.info)} info in ` +
    `${count(summary.queues, "queue")}.${summary.silenced > 0 ? ` ${figure(summary.silenced)} silenced.` : ""}`;
  if (findings.length === 0) return total;

  const seen = new Map<string, number>();
  const shown = findings.filter(({ rule }) => {
    seen.set(rule, (seen.get(rule) ?? 0) + 1);
    return (seen.get(rule) ?? 0) <= FINDINGS_SHOWN;
  });
  const vhostColumn = (cell: string): string[] => (models.length > 1 ? [cell] : []);
  const rows = shown.map(({ severity, rule, vhost, queue }, i) => [
    i + 1,
    severity,
    rule,
    ...vhostColumn(vhost),
    queue,
  ]);
  const hidden = findings.length - shown.length;
  return [
    ...shown.map(explain),
    table(["", "Severity", "Rule", ...vhostColumn("Vhost"), "Queue"], rows),
    ...(hidden > 0 ? [`${figure(hidden)} more, past the first ${FINDINGS_SHOWN} of a rule, are in --json.`] : []),
    ...(shown.some(({ fix }) => /^curl /m.test(fix))
      ? ["The fixes need LAZARET_MANAGEMENT_URL, and in RABBITMQ_USER a user who may set policies and declare."]
      : []),
    total,
  ].join("\n");
}

function explain({ severity, rule, message, fix, file, line }: Finding, i: number): string {
  const lines = fix.split("\n").map((line) => `     ${printable(line)}`);
  return [
    `${i + 1}. ${severity} ${rule}${file === undefined ? "" : ` at ${printable(file)}:${line}`}`,
    `   ${printable(message)}`,
    ...lines,
    "",
  ].join("\n");
}
