import { BYTES, type Column, INTEGER, INTEGER_KEY, nullable, SERIAL_KEY, TEXT, TEXT_KEY } from "./columns.js";
import type { LetterState } from "./letter.js";

/** The row types of the current format, for Kysely. */
export type Tables = { [Name in keyof typeof COLUMNS]: RowOf<(typeof COLUMNS)[Name]> } & {
  /** For single sign-on: the person's groups and the time of the sign-in, as JSON. Null for a token's session. */
  sessions: { sso: string | null };
};

type RowOf<Columns> = { [Name in keyof Columns]: Columns[Name] extends Column<infer Value> ? Value : never };

/**
 * Each table as its migration creates it. Times are epoch milliseconds. Users' databases hold these tables, so never
 * edit one: to add a column, write a migration that alters the table, and add the column's type to `Tables`.
 */
export const COLUMNS = {
  /** Holds no body, so that a change of state rewrites little. Change `state` only through `changeState`. */
  letters: {
    id: SERIAL_KEY,
    vhost: TEXT,
    queue: TEXT,
    state: TEXT as Column<LetterState>,
    group_id: TEXT,
    message_id: nullable(TEXT),
    /** The start of the deduplication hash, to find the letters that a redelivery may repeat. Null without a message id. */
    print: nullable(INTEGER),
    /** Identifies the `DeliveryRun` that last delivered it. */
    pass: INTEGER,
    /** A nonce, which tells this archive's mark on a replayed copy from another archive's. */
    seal: INTEGER,
    /** When its headers say that it failed, or else when it was archived. */
    failed_at: INTEGER,
    archived_at: INTEGER,
    /** When it was replayed or discarded. */
    closed_at: nullable(INTEGER),
    earlier_id: nullable(INTEGER),
  },
  /** Never changed. The exchange and routing key are bytes because a routing key can hold a NUL. */
  letter_contents: {
    letter_id: INTEGER_KEY,
    exchange: BYTES,
    routing_key: BYTES,
    /** Empty, or the decoded failure as JSON from an earlier Lazaret. Nothing reads it. */
    failure: TEXT,
    properties: BYTES,
    body: BYTES,
  },
  letter_edits: { letter_id: INTEGER_KEY, properties: BYTES, body: BYTES },
  /** What an action did to each letter. A row outlives its letter, so that the log still says which it was. */
  letter_events: {
    id: SERIAL_KEY,
    letter_id: INTEGER,
    action_id: INTEGER,
    at: INTEGER,
    kind: TEXT,
    message_id: nullable(TEXT),
    note: nullable(TEXT),
  },

  /** This and the next two are totals over `letters`, updated in the same transactions, so no overview counts rows. */
  letter_groups: {
    vhost: TEXT,
    queue: TEXT,
    group_id: TEXT,
    failed_queue: nullable(TEXT),
    error_type: nullable(TEXT),
    pattern: nullable(TEXT),
    reason: nullable(TEXT),
    first_at: INTEGER,
    last_at: INTEGER,
    first_archived_at: INTEGER,
    open: INTEGER,
    replaying: INTEGER,
    replayed: INTEGER,
    discarded: INTEGER,
  },
  /** The stored letters of a group, in any state, by the hour in which they failed. */
  group_hours: { vhost: TEXT, queue: TEXT, group_id: TEXT, hour: INTEGER, count: INTEGER },
  /** Letters by the minute in which they were archived. */
  arrivals: { vhost: TEXT, queue: TEXT, minute: INTEGER, count: INTEGER },

  /** What a person wrote on a failure group. It outlives the group's letters, since the failure can come back. */
  group_notes: { vhost: TEXT, queue: TEXT, group_id: TEXT, text: TEXT, actor: TEXT, at: INTEGER },

  actions: {
    id: SERIAL_KEY,
    at: INTEGER,
    actor: TEXT,
    kind: TEXT,
    vhost: nullable(TEXT),
    queue: nullable(TEXT),
    /** How many letters it changed. */
    count: INTEGER,
    /** A JSON object. Its key `reason` has the reason that the actor gave. */
    detail: TEXT,
  },
  jobs: {
    id: SERIAL_KEY,
    vhost: TEXT,
    queue: TEXT,
    state: TEXT,
    created_at: INTEGER,
    started_at: nullable(INTEGER),
    finished_at: nullable(INTEGER),
    /** The worker that holds the job's lease, until `lease_until`. */
    owner: nullable(TEXT),
    lease_until: nullable(INTEGER),
    /** Its request, plan and outcomes, as a JSON object. */
    document: TEXT,
  },
  /** The messages that a job selected when it was created. */
  job_items: {
    job_id: INTEGER,
    /** An archived letter's id or, on a live queue, the message's place in the selection. */
    position: INTEGER,
    group_id: TEXT,
    message_id: nullable(TEXT),
    /** On a live queue, the message's fingerprint. */
    print: nullable(TEXT),
    outcome: TEXT as Column<"pending" | "replayed" | "failed" | "skipped">,
  },
  /** One row for each letter that is `replaying`. */
  job_claims: { letter_id: INTEGER_KEY, job_id: INTEGER },

  /** Changes that need a second person. The letters of an edit or a discard are in `job_items`, under minus its id. */
  approvals: {
    id: SERIAL_KEY,
    vhost: TEXT,
    queue: TEXT,
    /** Null while a discard's letters are being stored. */
    state: nullable(TEXT),
    /** 1 while it waits, runs, or has something left to remove. */
    unfinished: INTEGER,
    requested_at: INTEGER,
    /** The rest, as a JSON object. */
    document: TEXT,
  },
  /** The new bytes of an edit, while it waits for its approval. */
  approval_edits: { approval_id: INTEGER_KEY, properties: BYTES, body: BYTES },

  /** Also the outbox: an alert and the state of its deliveries change in one row. */
  alerts: {
    id: TEXT_KEY,
    started_at: INTEGER,
    ended_at: nullable(INTEGER),
    /** 1 while it fires or has something to deliver. */
    unfinished: INTEGER,
    /** The whole alert as JSON. */
    content: TEXT,
  },
  /** The latest snooze of each subject. The row stays for a day after it has ended, so that its alert is sent again. */
  alert_snoozes: {
    /** The alert's rule, vhost, queue and group or approval, as a JSON array. */
    subject: TEXT_KEY,
    started_at: INTEGER,
    ends_at: INTEGER,
    actor: TEXT,
    reason: TEXT,
  },
  /**
   * The most open dead letters that a queue had in one step of time, or null if unknown. An empty queue gets no row.
   * A row with the queue "" records that the vhost was polled in that step, and holds the poll's time in `open`.
   */
  depth_samples: { vhost: TEXT, step: INTEGER, at: INTEGER, queue: TEXT, open: nullable(INTEGER) },

  /** The tokens that the service generated, and not those of the config. Only a token's hash is stored, in hex. */
  tokens: { name: TEXT_KEY, sha256: TEXT, created_at: INTEGER },
  /** What a cold store answered for a letter. A letter without a receipt from the current target is still to be sent. */
  cold_receipts: {
    letter_id: INTEGER,
    /** The kind of store, such as `s3`. */
    store: TEXT,
    /** A hash that identifies the bucket or index that answered. */
    target: TEXT,
    /** Why the store will not take the letter. Null if the store holds it. */
    refusal: nullable(TEXT),
  },

  /** The attempts to read a queue that may have counted towards its delivery limit without making progress. */
  read_attempts: {
    vhost: TEXT,
    queue: TEXT,
    reader: TEXT as Column<"archiver" | "look">,
    /** How many there have been in a row. It includes one under way, since a killed process could not record it later. */
    count: INTEGER,
    /** The count that an operator has allowed by resuming, or 0. */
    allowed: INTEGER,
    /** The random id of the latest attempt. Null once that has ended with every delivery settled. */
    latest: nullable(TEXT),
    /** Rises with each change of the row, which shows that an attempt is still running. */
    version: INTEGER,
    /** While reading is stopped: the id of the entry in the action log that says so. */
    stop_id: nullable(INTEGER),
  },

  /** The state and the totals of each replay rule. A rule that has done nothing yet has no row. */
  rule_states: {
    vhost: TEXT,
    rule: TEXT,
    paused_at: nullable(INTEGER),
    backing_off_at: nullable(INTEGER),
    /** Replays before this time do not count towards backing off. */
    resumed_at: INTEGER,
    /** How many probes it has sent since it began to back off. */
    probes: INTEGER,
    /** The letter of the latest probe. */
    probe_id: nullable(INTEGER),
    /** Its one job at a time, until the outcomes are in `rule_letters`. */
    job_id: nullable(INTEGER),
    /** It starts no job before this time, which keeps its rate and spaces its probes. */
    next_job_at: INTEGER,
    retried: INTEGER,
    recovered: INTEGER,
    given_up: INTEGER,
  },
  /** The last letter of a queue that was tested against the replay rules. `rules` is a hash of those rules. */
  rule_cursors: { vhost: TEXT, queue: TEXT, rules: TEXT, letter_id: INTEGER },
  /** The letters that replay rules own. A row outlives its letter, since the message may still die again. */
  rule_letters: {
    letter_id: INTEGER_KEY,
    vhost: TEXT,
    queue: TEXT,
    rule: TEXT,
    /** `sending`: in a job. `sent`: watched for another death. `left`: a person or a changed config took it away. */
    status: TEXT as Column<"waiting" | "sending" | "sent" | "recovered" | "died" | "given-up" | "left">,
    /** A hash of the queue, the message id and the body, which finds a message that has lost its headers. */
    identity: TEXT,
    /** The attempts that the message has used, in this letter and in its earlier ones. */
    attempts: INTEGER,
    /** While `waiting`, its next try. While `sent`, when it counts as recovered. */
    due_at: INTEGER,
    /** When the job of its latest attempt began. */
    sent_at: nullable(INTEGER),
    /** 1 if that attempt died again or could not be sent. */
    failed: INTEGER,
    /** When the message last served as a probe, or 0. */
    probed_at: INTEGER,
    /** When retention removed the letter. */
    removed_at: nullable(INTEGER),
  },

  /** Everybody who has used single sign-on. No row is ever changed or removed, so a name always means one person. */
  people: {
    /** The SHA-256 of the issuer and the subject. */
    id: TEXT_KEY,
    /** As the action log records it. */
    name: TEXT,
  },
  /** Browsers that are signed in to instances that share the archive. Nothing here lets anybody sign in. */
  sessions: {
    /** The SHA-256 of the cookie. */
    digest: TEXT_KEY,
    /** The name of the token or the person that signed in. */
    name: TEXT,
    /** Ties the session to that token or to the provider, and can be checked only with the cookie. */
    proof: TEXT,
    expires_at: INTEGER,
  },
  /** Normally empty. A row is written and deleted to prove that the archive can be written. */
  write_proofs: { filler: BYTES },
};

/** The primary keys of several columns. The key of any other table, if it has one, is its first column. */
export const COMPOSITE_KEYS: { [Name in keyof Tables]?: (keyof Tables[Name] & string)[] } = {
  letter_groups: ["vhost", "queue", "group_id"],
  group_hours: ["vhost", "queue", "group_id", "hour"],
  group_notes: ["vhost", "queue", "group_id"],
  arrivals: ["vhost", "queue", "minute"],
  job_items: ["job_id", "position"],
  depth_samples: ["step", "vhost", "queue", "at"],
  cold_receipts: ["letter_id", "store"],
  read_attempts: ["vhost", "queue", "reader"],
  rule_states: ["vhost", "rule"],
  rule_cursors: ["vhost", "queue"],
};
