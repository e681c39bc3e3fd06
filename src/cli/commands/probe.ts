import { parseDuration } from "../../duration.js";
import { type ProbePlan, planProbe } from "../../provision/probe/plan.js";
import { executeProbe, type ProbeReport } from "../../provision/probe/probe.js";
import { Model } from "../../topology/model/model.js";
import type { CliCommand } from "../command.js";
import { confirm, yesOption } from "../confirm.js";
import { EXIT } from "../exit.js";
import { messages } from "../figures.js";
import { withFlags } from "../flags.js";
import { requireManagement } from "../models.js";
import { note, print, printJson, warn } from "../output.js";
import { printable } from "../printable.js";
import { withProgress } from "../progress.js";

interface Options {
  routingKey?: string;
  wait: string;
  dryRun?: boolean;
  yes?: boolean;
}

const CONCLUSIONS: Record<ProbeReport["verdict"], string> = {
  arrived: "The route works.",
  lost: 'The route loses messages. "lazaret protect" or "lazaret audit" shows how to mend it.',
  refused: "No probe was sent, so the route is not proven.",
  "not-sent": "No probe was sent.",
  unknown: "The route is not proven.",
};

export const command: CliCommand<Options> = {
  configure(command) {
    command
      .description(
        "Prove a queue's dead-letter route: reject a marked message in a temporary twin of the queue, find it in " +
          "the DLQ and remove it. It refuses where a real consumer could get the probe or a real message be pushed " +
          "out. It exits with 1 unless the route is proven.",
      )
      .argument("<queue>", "the work queue")
      .option("--routing-key <key>", "the message's key; by default each that the queue's bindings let in")
      .option("--wait <duration>", "how long the probe may take to arrive", "10s")
      .option("--dry-run", "show where the probe would go, and send nothing")
      .addOption(yesOption());
  },

  examples: ["lazaret probe orders", "lazaret probe orders --routing-key order.created --yes --json"],

  async run([queue = ""], { routingKey, wait, dryRun = false, yes }, context) {
    const waitMs = parseDuration(wait, "--wait");
    const plan = planProbe(new Model(await requireManagement(context).snapshot()), queue, routingKey);
    const report = await withProgress("Reading", context, (controls) =>
      executeProbe(context, plan, {
        ...controls,
        waitMs,
        approve: async ({ id, depths }) => {
          note(withFlags(describePlan(plan, id, depths)));
          return !dryRun && confirm("Send the probe?", { yes, signal: context.signal });
        },
      }),
    );
    warn(report.warnings);
    if (context.json) printJson(withFlags({ ...report, dryRun }));
    else print(describe(withFlags(report)));
    return report.verdict === "arrived" || (dryRun && report.verdict === "not-sent") ? EXIT.done : EXIT.undone;
  },
};

function describePlan({ queue }: ProbePlan, id: string, depths: ReadonlyMap<string, number>): string {
  const places = [...depths].map(([dlq, depth]) => {
    const look = depth > 0 ? `, by reading past the ${messages(depth)} there as "lazaret peek" does` : "";
    return `  It will be taken back from "${dlq}"${look}.`;
  });
  return [`Probe ${id} will be rejected in a temporary twin of "${queue}".`, ...places].map(printable).join("\n");
}

function describe({ verdict, routes, refusals }: ProbeReport): string {
  const names = (queues: string[]): string => queues.map((name) => `"${name}"`).join(", ");
  const lines = routes.flatMap(({ routingKey, queues, loss, sent, foundIn }) => {
    const missing = queues.filter((name) => !foundIn.includes(name));
    const facts = [
      ...(loss === null ? [] : [`A dead letter is ${loss}.`]),
      ...(foundIn.length > 0 ? [`The probe arrived in ${names(foundIn)}, and was removed.`] : []),
      ...(missing.length > 0 ? [`${sent ? "The probe was not found in" : "It leads to"} ${names(missing)}.`] : []),
    ];
    return facts.length > 0 ? [`Key "${routingKey}": ${facts.join(" ")}`] : [];
  });
  return [...lines, ...refusals, CONCLUSIONS[verdict]].map(printable).join("\n");
}
