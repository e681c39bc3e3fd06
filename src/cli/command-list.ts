import type { ListedCommand } from "./command.js";

/** A new command is one file in `commands/` and one entry here. Then run `npm run docs`. */
export const COMMANDS: ListedCommand[] = [
  {
    name: "demo",
    summary: "see retries, parking and a replay on a private broker",
    load: () => import("./commands/demo.js"),
  },
  {
    name: "apply",
    summary: "declare queues, their retries and their DLQs from a file",
    load: () => import("./commands/apply.js"),
  },
  {
    name: "ls",
    summary: "list the dead-letter queues, their depth and what feeds them",
    load: () => import("./commands/ls.js"),
  },
  {
    name: "peek",
    summary: "show what failed and why, without removing anything",
    load: () => import("./commands/peek.js"),
  },
  {
    name: "find",
    summary: "look for a text in every queue of the archive",
    load: () => import("./commands/find.js"),
  },
  {
    name: "why",
    summary: "find what the failed messages share, even with no error recorded",
    load: () => import("./commands/why.js"),
  },
  {
    name: "decode",
    summary: "explain pasted headers or messages, offline",
    load: () => import("./commands/decode.js"),
  },
  {
    name: "replay",
    summary: "send dead letters back to the queues they failed in",
    load: () => import("./commands/replay.js"),
  },
  {
    name: "discard",
    summary: "remove messages, and keep a copy in a file",
    load: () => import("./commands/discard.js"),
  },
  {
    name: "export",
    summary: "write messages as JSON lines, without removing anything",
    load: () => import("./commands/export.js"),
  },
  {
    name: "import",
    summary: "put exported or discarded messages back, with any edits",
    load: () => import("./commands/import.js"),
  },
  {
    name: "archive",
    summary: "move a queue's messages into the archive: SQLite or PostgreSQL",
    load: () => import("./commands/archive.js"),
  },
  {
    name: "undo",
    summary: "restore what a discard closed in the archive",
    load: () => import("./commands/undo.js"),
  },
  {
    name: "move-archive",
    summary: "copy a SQLite archive into PostgreSQL",
    load: () => import("./commands/move-archive.js"),
  },
  {
    name: "serve",
    summary: "run the service: archive, alerts, metrics and the API",
    load: () => import("./commands/serve.js"),
  },
  {
    name: "audit",
    summary: "find where a broker or a definitions file can lose a message",
    load: () => import("./commands/audit.js"),
  },
  {
    name: "test-alert",
    summary: "send a test alert to the channels in the service's config",
    load: () => import("./commands/test-alert.js"),
  },
  {
    name: "protect",
    summary: "give live queues a DLQ, without deleting them",
    load: () => import("./commands/protect.js"),
  },
  {
    name: "probe",
    summary: "prove a queue's dead-letter route with a marked message",
    load: () => import("./commands/probe.js"),
  },
  {
    name: "runbook",
    summary: "write a runbook for this broker, in Markdown",
    load: () => import("./commands/runbook.js"),
  },
];
