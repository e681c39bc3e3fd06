import { type ListedDlq, listDlqs } from "../../operations/list.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { addVhostOptions, liveModels, type VhostOptions } from "../models.js";
import { print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { table } from "../table.js";

const SOURCES_SHOWN = 4;

export const command: CliCommand<VhostOptions> = {
  configure(command) {
    addVhostOptions(command).description(
      "List the dead-letter queues, fullest first, with the queues that feed them. They are found from arguments, " +
        'policies and bindings, and from the names that frameworks give them. It needs only the "management" tag.',
    );
  },

  examples: [
    "lazaret ls --url amqp://ops@mq.example.com/shop",
    "lazaret ls --all-vhosts",
    "lazaret ls --json | jq -r '.queues[] | select(.depth > 0) | .name'",
  ],

  async run(_, options, context) {
    const models = await liveModels(context, options, { ackModes: false });
    const queues = listDlqs(models);
    const vhosts = models.map(({ snapshot }) => snapshot.vhost);
    if (context.json) printJson({ queues });
    else print(describe(queues, vhosts));
    return EXIT.done;
  },
};

function describe(queues: ListedDlq[], vhosts: string[]): string {
  const several = vhosts.length !== 1;
  if (queues.length === 0) {
    const where = several ? `${vhosts.length} vhosts` : `vhost "${printable(vhosts.join())}"`;
    return `No dead-letter queues in ${where}. "lazaret audit" shows what becomes of failed messages.`;
  }
  const rows = queues.map((queue) => [
    ...(several ? [queue.vhost] : []),
    queue.name,
    queue.type,
    queue.depth ?? "unknown",
    sourcesOf(queue),
  ]);
  const total = queues.reduce((sum, { depth }) => sum + (depth ?? 0), 0);
  const unknown = queues.filter(({ depth }) => depth === null).length;
  return [
    table([...(several ? ["Vhost"] : []), "DLQ", "Type", "Depth", "Fed by"], rows),
    `${unknown > 0 ? "At least " : ""}${messages(total)} in ${figure(queues.length)} ${queues.length === 1 ? "DLQ" : "DLQs"}.` +
      (unknown > 0 ? ` The broker has no count yet for ${figure(unknown)}.` : ""),
    `The broker's counts can be ten seconds old. "lazaret peek QUEUE" counts what is there now.`,
  ].join("\n");
}

function sourcesOf({ sources, possibleSources, foundBy }: ListedDlq): string {
  const all = [...sources, ...possibleSources.map((name) => `${name} (maybe)`)];
  const more = all.length > SOURCES_SHOWN ? ` and ${figure(all.length - SOURCES_SHOWN)} more` : "";
  const shown = `${all.slice(0, SOURCES_SHOWN).join(", ")}${more}` || "unknown";
  return foundBy === "name" ? `${shown} (a DLQ by its name)` : shown;
}
