import { formatDuration } from "../duration.js";
import { shellWord } from "../message/shell-word.js";
import { describeLoss } from "../provision/protect/hazards.js";
import type { RunbookDlq, RunbookQueue, RunbookVhost } from "../provision/runbook.js";
import { messages } from "./figures.js";
import { printable } from "./printable.js";

// Names are untrusted. They appear only in code spans and as shell words on one line, and never in a table, whose
// cells a "|" would end even inside a span.

/** Where the broker is, without any password. */
export interface RunbookAddress {
  scheme: string;
  /** With its port. */
  host: string;
  user: string;
  managementUrl: string;
}

const ARCHIVE = "lazaret.db";

export function runbookMarkdown(vhosts: readonly RunbookVhost[], address: RunbookAddress): string {
  return [
    `# Dead-letter runbook for ${code(address.host)}`,
    "Written by `lazaret runbook`. Write it again when queues or policies change.",
    "When a DLQ fills: inspect it, fix the cause, then replay. Archive instead to empty the DLQ and keep its messages.",
    ...vhosts.flatMap((vhost) => describeVhost(vhost, address)),
  ].join("\n\n");
}

function describeVhost(
  { vhost, brokerVersion, queues, dlqs, others }: RunbookVhost,
  address: RunbookAddress,
): string[] {
  const { scheme, host, user, managementUrl } = address;
  const [before, after] = [`${scheme}://${encodeURIComponent(user)}:`, `@${host}/${encodeURIComponent(vhost)}`];
  const known = new Map(dlqs.map((dlq) => [dlq.name, dlq]));
  return [
    `## Vhost ${code(vhost)}`,
    `RabbitMQ ${code(brokerVersion)}. Set \`RABBITMQ_PASSWORD\` to the password, percent-encoded, and then:`,
    shell([
      `export AMQP_URL=${word(before)}"$RABBITMQ_PASSWORD"${word(after)}`,
      `export LAZARET_MANAGEMENT_URL=${word(managementUrl)}`,
      "lazaret ls  # every DLQ and its depth",
    ]),
    ...(queues.length === 0 ? ["It has no work queues."] : queues.flatMap((queue) => describeQueue(queue, known))),
    ...dlqs.flatMap(describeDlq),
    ...(others.length === 0
      ? []
      : ["### Queues that need no DLQ", others.map(({ name, role }) => `- ${code(name)} (${role})`).join("\n")]),
  ];
}

function describeQueue(queue: RunbookQueue, dlqs: ReadonlyMap<string, RunbookDlq>): string[] {
  const { name, type, verdict, destinations, possibleDestinations, via, parksIn, loss } = queue;
  const harm = loss?.held ? "are held in the broker, out of reach" : "are lost";
  const sentences = [
    destinations.length > 0 && `Its failures go to ${list(destinations)}.`,
    possibleDestinations.length > 0 &&
      `Depending on their key or headers, they may go to ${list(possibleDestinations)}.`,
    verdict === "retried" && "A rejected message comes back to it, for as long as its consumer rejects it.",
    verdict === "unknown" && "Whether every failure is kept depends on the message, or on a plugin or policy.",
    via.length > 0 && `On the way they wait in ${list(via)}.`,
    loss && `**Dead letters ${harm}:** ${describeLoss(loss, code)}.`,
    parksIn !== null && `Going by the name, its consumer parks failures in ${code(parksIn)}.`,
  ].filter(Boolean);
  const own = `--where ${word(`failure.failedQueue == ${JSON.stringify(name)}`)}`;
  const shared = destinations.filter((other) => {
    const dlq = dlqs.get(other);
    return dlq && dlq.type !== "stream" && dlq.sources.length + dlq.possibleSources.length > 1;
  });
  return [
    `### Queue ${code(name)}`,
    `Type ${code(type)}. ${sentences.join(" ")}`,
    shell([
      loss ? line("protect", name, "--dry-run", "how to mend that") : line("probe", name, "", "prove the route"),
      ...shared.flatMap((dlq) => [
        line("peek", dlq, own, "inspect only its failures"),
        line("replay", dlq, `${own} --canary`, "replay only those"),
      ]),
    ]),
  ];
}

function describeDlq({
  name,
  type,
  sources,
  possibleSources,
  fatalLook,
  messageTtlMs,
  maxLength,
}: RunbookDlq): string[] {
  const sentences = [
    sources.length > 0 && `It holds the failures of ${list(sources)}.`,
    possibleSources.length > 0 && `It may hold failures of ${list(possibleSources)}.`,
    messageTtlMs !== null && `**Its messages expire after ${formatDuration(messageTtlMs)}.**`,
    maxLength !== null && `**It holds at most ${messages(maxLength)}.**`,
    fatalLook !== null && `**Do not use "Get messages" in the management UI:** look ${fatalLook} destroys a message.`,
    type === "stream" && "Lazaret cannot take messages from a stream: read it with a stream client.",
  ].filter(Boolean);
  const commands = [
    ...(fatalLook === null ? [] : [line("protect", name, "", "make it safe to look at")]),
    line("peek", name, "", "inspect: what failed and why; removes nothing"),
    line("replay", name, "--dry-run", "what would go where"),
    line("replay", name, "--canary", "replay: one of each kind first, then the rest"),
    line("archive", name, `--db ${ARCHIVE}`, "archive: move everything into a SQLite file"),
  ];
  const text = [`Type ${code(type)}.`, ...sentences].join(" ");
  return [`### DLQ ${code(name)}`, text, ...(type === "stream" ? [] : [shell(commands)])];
}

function line(command: string, queue: string, options: string, comment: string): string {
  const words = queue.startsWith("-") ? [options, "--", word(queue)] : [word(queue), options];
  return `lazaret ${command} ${words.filter(Boolean).join(" ")}  # ${comment}`;
}

/** Every line starts with a command, so no name can close the fence. */
function shell(lines: string[]): string {
  return ["```sh", ...lines, "```"].join("\n");
}

/** Control characters are written as bytes in $'…', so that the word is exact and still one harmless line. */
function word(text: string): string {
  if (printable(text) === text) return shellWord(text);
  const bytes = (character: string): string => Buffer.from(character).toString("hex").replace(/../g, "\\x$&");
  return `$'${text.replace(/[^g-zG-Z .-]/gu, bytes)}'`;
}

function code(text: string): string {
  const shown = printable(text) || '""';
  const fence = "`".repeat(1 + Math.max(0, ...(shown.match(/`+/g) ?? []).map((run) => run.length)));
  const padding = /^[` ]|[` ]$/.test(shown) ? " " : "";
  return `${fence}${padding}${shown}${padding}${fence}`;
}

function list(names: readonly string[]): string {
  return names.map(code).join(", ");
}
