import { parseAddress } from "../../amqp/address.js";
import { recordAction } from "../../archive/actions.js";
import { nameOf } from "../../archive/location.js";
import { archiveQueue } from "../../operations/archiver/archive-queue.js";
import { resumeStops } from "../../operations/archiver/attempts.js";
import { cliCaller, dbOption, type LogOptions, reasonOption, resumeOption, withArchive } from "../archive.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { configOption, sharedConfigOf } from "../formats.js";
import { print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";

export const command: CliCommand<LogOptions & { db: string; resume?: string[] }> = {
  configure(program) {
    program
      .description(
        "Moves what a queue holds now into the archive, each message only after it is on disk, and exits. " +
          "peek, replay, discard and export then work on it with --archived.",
      )
      .argument("<queue>", "the dead-letter queue, which this empties")
      .addOption(dbOption())
      .addOption(configOption())
      .addOption(resumeOption())
      .addOption(reasonOption());
  },
  examples: ["lazaret archive orders.dlq", "lazaret archive orders.dlq --db /var/lib/lazaret/lazaret.db --json"],

  async run([queue = ""], { db, config, reason, resume = [] }, context) {
    const { vhost } = parseAddress(context.url);
    const { formats, requireReason } = await sharedConfigOf({ config });
    const caller = cliCaller(reason, requireReason);
    const report = await withArchive(
      db,
      async (archive) => {
        const unused = await resumeStops(
          archive,
          resume,
          caller,
          (stop) => stop.vhost === vhost && stop.queue === queue,
        );
        const report = await withProgress("Archiving", context, (controls) =>
          archiveQueue(archive, { ...context, formats }, queue, controls),
        );
        const action = { actor: caller, kind: "archive", vhost, queue, count: report.archived };
        if (action.count > 0) await archive.write((trx) => recordAction(trx, action));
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
