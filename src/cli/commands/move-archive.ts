import { Option } from "commander";
import { openArchive } from "../../archive/database.js";
import { isPostgres, nameOf } from "../../archive/location.js";
import { copyArchive, withSnapshot } from "../../archive/move.js";
import { LazaretError } from "../../errors.js";
import type { CliCommand } from "../command.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";

export const command: CliCommand<{ db?: string }> = {
  configure(program) {
    program
      .description(
        "Copies a whole SQLite archive into an empty PostgreSQL database, and commits only if every row reads back " +
          "the same. Stop the service first. The file is left as it is, and TMPDIR needs room for a copy of it.",
      )
      .argument("<file>", "the SQLite archive")
      .addOption(new Option("--db <url>", "where it goes: a postgres:// URL").env("LAZARET_DB"));
  },
  examples: [
    "lazaret move-archive lazaret.db --db postgres://lazaret@db.example.com/lazaret",
    "LAZARET_DB=postgres://lazaret@db.example.com/lazaret lazaret move-archive lazaret.db --json",
  ],

  async run([from = ""], { db = "" }, context) {
    if (!isPostgres(db) || from.includes("://")) {
      throw new LazaretError("INVALID_INPUT", "Name the SQLite file, and give the postgres:// URL with --db.");
    }
    const to = nameOf(db);
    const rows = await withSnapshot(from, async (source, isStale) => {
      const target = await openArchive(db);
      const beforeCommit = (): void => {
        if (!isStale()) return;
        const advice = "Stop the service and any command that uses it, and try again.";
        throw new LazaretError("INVALID_INPUT", `"${from}" changed meanwhile, so nothing was moved. ${advice}`);
      };
      return withProgress("Moving", context, (controls) =>
        copyArchive(source, target, { ...controls, beforeCommit }),
      ).finally(() => target.close());
    });
    const total = Object.values(rows).reduce((sum, count) => sum + count, 0);
    const letters = rows.letters ?? 0;
    if (context.json) printJson({ from, to, letters, rows });
    else {
      print(printable(`Moved ${messages(letters)} to "${to}", and verified all ${figure(total)} rows.`));
      print(printable(`"${from}" is unchanged. Use the URL from now on, or the two will drift apart.`));
    }
    return EXIT.done;
  },
};
