import { dbOption, type LogOptions, reasonOption } from "../archive.js";
import type { CliCommand } from "../command.js";
import { checkCanConfirm, confirm, yesOption } from "../confirm.js";
import { EXIT } from "../exit.js";
import { figure, messages } from "../figures.js";
import { configOption } from "../formats.js";
import { print, printJson } from "../output.js";
import { printable } from "../printable.js";
import { addServerOptions } from "../server-options.js";
import { withBackend } from "../with-backend.js";

export const command: CliCommand<LogOptions & { db: string; yes?: boolean }> = {
  configure(program) {
    program
      .description(
        'Opens again the archived messages that one discard closed. For a discard from a queue, use "lazaret import".',
      )
      .argument("<discard>", "the id that the discard printed, which peek --archived --state discarded also shows")
      .addOption(dbOption())
      .addOption(reasonOption())
      .addOption(configOption())
      .addOption(yesOption());
    addServerOptions(program, { vhost: false });
  },
  examples: ["lazaret undo 12", "lazaret undo 12 --db /var/lib/lazaret/lazaret.db --yes"],

  run([id = ""], { db, yes, reason, config }, context) {
    const { json, signal } = context;
    checkCanConfirm(yes);
    return withBackend(context, { archived: true, db, reason, config }, async (backend) => {
      const { queue, actor, count: discarded } = await backend.getDiscard(id);
      const agreed = await confirm(`Restore ${messages(discarded)} of "${queue}", discarded by ${actor}?`, {
        yes,
        signal,
      });
      const restored = agreed ? (await backend.undoDiscard(id)).count : 0;
      const rest = agreed && restored < discarded ? " The rest were restored before, or removed by retention." : "";
      if (json) printJson({ queue, discarded, restored });
      else print(printable(`Restored ${figure(restored)} of ${messages(discarded)} of "${queue}".${rest}`));
      return restored === discarded ? EXIT.done : EXIT.undone;
    });
  },
};
