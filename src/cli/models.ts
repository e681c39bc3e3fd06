import { type Command, Option } from "commander";
import { LazaretError } from "../errors.js";
import type { ManagementClient } from "../management/client.js";
import type { SnapshotOptions } from "../management/snapshot.js";
import { readModels } from "../operations/list.js";
import type { Model } from "../topology/model/model.js";
import type { CommandContext } from "./context.js";

export interface VhostOptions {
  vhost?: string[];
  allVhosts?: boolean;
}

/** For a command that can look at other vhosts than the one in `--url`. */
export function addVhostOptions(command: Command): Command {
  const several = (name: string, earlier: string[] = []): string[] => [...earlier, name];
  return command
    .option("--vhost <name>", "look at this vhost instead; repeat it for several", several)
    .addOption(new Option("--all-vhosts", "look at every vhost that the user may see").conflicts("vhost"));
}

/** For a command that cannot work over AMQP alone. */
export function requireManagement({ management }: CommandContext): ManagementClient {
  if (management) return management;
  throw new LazaretError(
    "INVALID_INPUT",
    "This command needs the management API, whose address cannot be guessed for a broker on this port. " +
      "Give it with --management-url or LAZARET_MANAGEMENT_URL, such as http://localhost:15672.",
  );
}

export function liveModels(
  context: CommandContext,
  { vhost, allVhosts }: VhostOptions = {},
  options?: SnapshotOptions,
): Promise<Model[]> {
  return readModels(requireManagement(context), allVhosts ? "all" : vhost, options);
}
