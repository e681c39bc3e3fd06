import type { Change } from "../audit/change.js";
import type { ApplyOutcome } from "../provision/apply.js";
import type { Undo } from "../provision/undo.js";
import { figure } from "./figures.js";
import { printable } from "./printable.js";

export function describeChange(change: Change): string {
  switch (change.kind) {
    case "exchange":
      return `${change.type ?? "direct"} exchange "${change.name}"`;
    case "queue":
      return `quorum queue "${change.name}"`;
    case "binding":
      return `binding from "${change.exchange}" to "${change.queue}" with key "${change.routingKey}"`;
    case "policy": {
      const { name, pattern, priority, definition } = change.policy;
      const over = change.displaces === null ? "" : `, over "${change.displaces}"`;
      return `policy "${name}" on ${pattern} at priority ${priority}${over}: ${JSON.stringify(definition)}`;
    }
  }
}

export function describeOutcome(
  { made, verifiedBy, stopped }: ApplyOutcome,
  { undo, deleteDlqs }: Undo,
  left = 0,
): string {
  const proof =
    verifiedBy === "broker"
      ? "The broker reports every new policy as in effect."
      : "With its metrics collector off, the broker reports no effective policy. By its list of policies, ours win.";
  const proofs = made.some(({ kind }) => kind === "policy") ? ` ${proof}` : "";
  const block = (heading: string, commands: string[]): string[] =>
    commands.length === 0 ? [] : ["", heading, ...commands.map((line) => `  ${line}`)];
  return [
    stopped ?? `Made ${figure(made.length)} ${made.length === 1 ? "change" : "changes"}.${proofs}`,
    ...(left > 0 ? [`Still blocked: ${figure(left)}. The plan says why.`] : []),
    ...block("To undo (curl asks for the password, unless RABBITMQ_PASSWORD is set):", undo),
    ...block("Then, to delete the new DLQs with every message in them:", deleteDlqs),
  ]
    .map(printable)
    .join("\n");
}
