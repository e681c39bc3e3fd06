import { parseAddress } from "../../amqp/address.js";
import { nameOf } from "../../archive/location.js";
import { archiveQueue } from "../../operations/archiver/archive-queue.js";
import { resumeStops } from "../../operations/archiver/attempts.js";
import { cliActor, dbOption, resumeOption, withArchive } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { configOption, type FormatOptions, formatsOf } from "../formats.js";
import { print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";

export const command: CliCommand<FormatOptions & { db: string; resume?: string[] }> = {
  configure(program) {
    program
      .description(
        "Moves what a queue holds now into the archive, each message only after it is on disk, and exits. " +
          "peek, replay, discard and export then work on it with --archived.",
      )
      .argument("<queue>", "the dead-letter queue, which this empties")
      .addOption(dbOption())
      .addOption(configOption())
      .addOption(resumeOption());
  },
  examples: ["lazaret archive orders.dlq", "lazaret archive orders.dlq --db /var/lib/lazaret/lazaret.db --json"],

  async run([queue = ""], { db, config, resume = [] }, context) {
    const { vhost } = parseAddress(context.url);
    const formats = await formatsOf({ config });
    const report = await withArchive(
      db,
      async (archive) => {
        const unused = await resumeStops(
          archive,
          resume,
          cliActor(),
          (stop) => stop.vhost === vhost && stop.queue === queue,
        );
        const report = await withProgress("Archiving", context, (controls) =>
          archiveQueue(archive, { ...context, formats }, queue, controls),
        );
        return withFlags({ ...report, warnings: [...unused, ...report.warnings] });
      },
      { create: true },
    );
    const { archived, merged, stopped } = report;
    warn(report.warnings);
    const lines = [
      `Archived ${messages(archived)} from "${queue}" in "${nameOf(db)}".`,
      ...(merged > 0 ? [`${figure(merged)} more had been archived before an interruption, and were not doubled.`] : []),
      ...(stopped === null ? [] : [stopped]),
    ];
    if (context.json) printJson({ ...report, db: nameOf(db) });
    else print(lines.map(printable).join("\n"));
    return stopped === null ? EXIT.done : EXIT.undone;
  },
};
