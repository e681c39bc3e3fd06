import { readFileSync } from "node:fs";
import { permissionToCheck } from "../support/versions.js";

const PAGE = readFileSync(new URL("../../docs/production.md", import.meta.url), "utf8");

/** The shell blocks between a heading of docs/production.md and the next heading. */
export function shellBlocks(heading: string): string[] {
  const [, after = ""] = PAGE.split(`# ${heading}\n`);
  const [section = ""] = after.split(/^##/m);
  const blocks = [...section.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block);
  if (blocks.length === 0) throw new Error(`docs/production.md has no shell block under "${heading}".`);
  return blocks;
}

export interface Grant {
  configure: string;
  write: string;
  read: string;
  tags: string[];
}

/** What the page's rabbitmqctl commands give each user on a broker of this version. */
export function grants(version: string): Record<string, Grant> {
  const wider = permissionToCheck(version) === "configure" ? shellBlocks("RabbitMQ 4.2.6 and 4.3.0") : [];
  const script = [...shellBlocks("Granting broker permissions"), ...wider].join("").replaceAll("\\\n", "");
  const lines = script.matchAll(/^rabbitmqctl set_permissions -p prod (\w+) +'(\S+)' +'(\S+)' +'(\S+)'$/gm);
  return Object.fromEntries(
    [...lines].map(([, user, configure, write, read]) => {
      const tags = new RegExp(`^rabbitmqctl set_user_tags ${user} (.+)$`, "m").exec(script)?.[1].split(" ") ?? [];
      return [user, { configure, write, read, tags }];
    }),
  );
}
