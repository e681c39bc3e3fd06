import { z } from "zod";
import { alertsSchema } from "../../alerts/config.js";
import { parseNodes } from "../../amqp/nodes.js";
import { grantsOf, identityOf } from "../../auth/caller.js";
import { covers } from "../../auth/scope.js";
import { grantKeys, role, scopeKeys } from "../../auth/scope-schema.js";
import { sha256Of, TOKEN_NAMES, type TokenHash } from "../../auth/tokens.js";
import { parseDuration } from "../../duration.js";
import { clusterEndpoint } from "../../management/endpoint.js";
import { hostnameOf } from "../origin.js";
import { approvalsSchema } from "./approvals.js";
import { bodiesSchema } from "./bodies.js";
import { coldSchema } from "./cold.js";
import { dialectSchema } from "./dialects.js";
import { replayRuleSchema } from "./replay-rules.js";
import { ssoSchema } from "./sso.js";
import { parsed, plainUrl } from "./values.js";

// `npm run docs` writes the descriptions into docs/config.md. A closing "Default: ..." goes into the column of defaults.
// Users keep this file: a key keeps its meaning for good. No message here quotes a value that could be a secret.

export const DEFAULT_PORT = 8672;
export const DEFAULT_DB = "lazaret.db";

function unique<Item>(what: string, keyOf: (item: Item) => string): (items: Item[], context: z.RefinementCtx) => void {
  return (items, context) => {
    const index = items.map(keyOf).findIndex((key, at, keys) => keys.indexOf(key) < at);
    if (index >= 0)
      context.addIssue({ code: "custom", path: [index], message: `An earlier entry has the same ${what}.` });
  };
}

/** A cluster's URLs, as a list or with commas between them. They come out with commas. */
function oneOrMore(check: (urls: string) => unknown): z.ZodType<string> {
  const isList = (value: unknown): value is string[] =>
    Array.isArray(value) && value.every((url) => typeof url === "string" && /^\s*[a-z]+:\/\//i.test(url));
  return z.preprocess(
    (value) => (isList(value) ? value.join(",") : value),
    parsed((urls) => {
      check(urls);
      return urls;
    }),
  );
}

const amqpUrl = oneOrMore(parseNodes);
const managementUrl = oneOrMore((urls) => clusterEndpoint(["amqp://localhost"], urls));
const age = parsed((text) => (text.toLowerCase() === "never" ? null : parseDuration(text, "It")));
const name = z.string().refine((text) => text !== "" && Buffer.byteLength(text) <= 255, "It must have 1 to 255 bytes.");
const queues = z.array(name).max(1000).superRefine(unique<string>("name", String)).default([]);

export const tokenText = z.string().regex(/^[!-~]{1,512}$/, "It must be 1 to 512 ASCII characters, without spaces.");

const vhost = z
  .strictObject({
    name: name
      .optional()
      .describe("A vhost on the broker of the top-level `url`, with that login. Default: the vhost of `url`"),
    url: amqpUrl.optional().describe("In place of `name`, for a vhost with another login or on another broker"),
    managementUrl: managementUrl
      .optional()
      .describe("The management API for this vhost, where it has another login or broker"),
    archive: queues.describe(
      "The queues to move into the archive, by name or by a pattern that takes only DLQs. **This empties them**",
    ),
    watch: queues.describe(
      "DLQs that the service does not find by itself, by name or pattern. They are not emptied. Without the management API, only named queues are followed",
    ),
  })
  .refine(
    ({ name, url }) => name === undefined || url === undefined,
    'Give "name" or "url", not both: a URL names its vhost.',
  );

const token = z
  .strictObject({
    name: z
      .string()
      .regex(/^[\w.@-]{1,64}$/, 'It must be up to 64 letters, digits, ".", "@", "-" or "_".')
      .refine((text) => !Object.values<string>(TOKEN_NAMES).includes(text), "That name is reserved. Choose another.")
      .describe("The name that the action log records"),
    role: role.optional().describe("The role on the queues that `vhosts` and `queues` name. Give this or `roles`"),
    ...scopeKeys,
    roles: z
      .array(z.strictObject(grantKeys))
      .min(1)
      .max(100)
      .optional()
      .describe("In place of `role`, for a token with different roles on different queues"),
    token: tokenText.optional().describe("The token itself. Give this or `sha256`"),
    sha256: z
      .string()
      .regex(/^[\da-f]{64}$/i, "It must be the 64 hex digits of the token's SHA-256.")
      .optional()
      .describe("The token's SHA-256 in hex, which keeps the token out of the file"),
  })
  .refine(({ token, sha256 }) => (token === undefined) !== (sha256 === undefined), 'Give one of "token" and "sha256".')
  .superRefine(({ role: given, roles }, context) => {
    if (given && roles) context.addIssue({ code: "custom", message: 'Give one of "role" and "roles".' });
    if (!given && !roles)
      context.addIssue({ code: "invalid_value", path: ["role"], values: role.options, input: undefined });
  })
  .refine(
    ({ roles, vhosts, queues }) => !(roles && (vhosts || queues)),
    'With "roles", give "vhosts" and "queues" in each of its entries.',
  )
  .transform(({ name, role = "viewer", vhosts, queues, roles, token = "", sha256 }): TokenHash => {
    const grants = roles ?? ((vhosts || queues) && [{ role, vhosts, queues }]);
    const identity = grants ? identityOf(name, grants) : { name, role };
    return { ...identity, sha256: sha256?.toLowerCase() ?? sha256Of(token) };
  });

/** A rule that could never match would leave its field on show without a word. */
const maskRules = z
  .array(
    z
      .string()
      .regex(
        /^(?!\$\.)[^.*[\]]+(\.[^.*[\]]+)*$/,
        'It must be a name such as "email" or a path such as "card.number". It matches at any depth and through lists, so it takes no "$.", "*" or "[]".',
      ),
  )
  .max(200)
  .default([]);

/** The config file. Durations come out as milliseconds, and tokens as their hashes. */
export const configSchema = z.strictObject({
  version: z
    .literal([1, "1"], "This Lazaret reads version 1. Upgrade it to read a later one.")
    .default(1)
    .describe("The version of this file's format"),
  url: amqpUrl
    .optional()
    .describe(
      "The broker, login and vhost, or a list of a cluster's nodes. Default: `AMQP_URL`, or `amqp://localhost`",
    ),
  managementUrl: managementUrl
    .optional()
    .describe(
      "The management API, or a list of them. Its login defaults to that of `url`. Default: as for `--management-url`",
    ),
  vhosts: z
    .array(vhost)
    .min(1)
    .max(100)
    .prefault([{}])
    .describe("The vhosts that the service covers: up to 100, each with a different name. Default: the vhost of `url`"),
  /** A SQLite file or a PostgreSQL URL, which can hold a password: show only `archive.name`. */
  db: z
    .string()
    .min(1)
    .optional()
    .describe(
      "The archive: a SQLite file, relative to the config file, or a PostgreSQL URL. Default: `LAZARET_DB`, or `lazaret.db` in the working folder",
    ),
  retention: z
    .strictObject({
      closed: age
        .prefault("30d")
        .describe(
          "How long a message is kept after it was replayed or discarded, and so how long a discard can be undone",
        ),
      open: age.prefault("never").describe("A duration here deletes messages that nobody has dealt with"),
      log: age
        .prefault("365d")
        .describe("How long an entry of the action log is kept, once none of its messages is left"),
    })
    .prefault({})
    .describe("How long the archive keeps things. Each key takes a duration or `never`"),
  dialects: z
    .array(dialectSchema)
    .max(100)
    .superRefine(unique("name", ({ name }) => name))
    .default([])
    .describe("The headers in which your own consumers record a failure"),
  bodies: bodiesSchema,
  replayRules: z
    .array(replayRuleSchema)
    .max(100)
    .superRefine(unique("name", ({ name }) => name))
    .default([])
    .describe("Automatic replays after a delay"),
  approvals: approvalsSchema,
  coldStorage: coldSchema.prefault({}).describe("Copies of the archive in S3, in a search index, or in both"),
  pollInterval: parsed((text) => parseDuration(text, "It"))
    .refine((ms) => ms >= 100 && ms <= 3_600_000, "It must be from 100ms to 1h.")
    .prefault("10s")
    .describe("The time between two polls of a vhost, from `100ms` to `1h`"),

  host: z.string().min(1).default("127.0.0.1").describe("The address to listen on"),
  port: z.number().int().min(0).max(65_535).default(DEFAULT_PORT).describe("The port to listen on. 0 takes a free one"),
  publicUrl: plainUrl
    .optional()
    .describe(
      "The URL at which people reach the service, with any path prefix. Alerts link to it. Default: where it listens",
    ),
  pathPrefix: z
    .string()
    .regex(/^(\/[\w~-][\w.~-]*)*\/?$/, 'It must be a path such as "/lazaret".')
    .transform((path) => path.replace(/\/$/, ""))
    .default("")
    .describe("Puts every route under a path such as `/lazaret`, for a proxy that does not strip it"),
  allowedHosts: z
    .array(
      z
        .string()
        .toLowerCase()
        .refine(
          (host) => hostnameOf(host) === host,
          "It must be a host's name or address, without a scheme, a port or a wildcard.",
        ),
    )
    .default([])
    .describe("Further names that the service accepts in the `Host` header"),
  tokens: z
    .array(token)
    .max(1000)
    .superRefine(unique("name", ({ name }) => name))
    .superRefine(unique("token", ({ sha256 }) => sha256))
    .default([])
    .describe("The tokens with which people and programs sign in"),
  requireReason: z
    .array(z.strictObject(scopeKeys))
    .max(100)
    .default([])
    .describe("The queues that a person may change only with a reason for the action log"),
  sso: ssoSchema.optional().describe("Single sign-on to the console by OpenID Connect"),
  masks: z
    .strictObject({
      fields: maskRules.describe("The body's fields to mask, each a name or the end of a dotted path"),
      headers: maskRules.describe("The headers to mask"),
      errorText: z
        .boolean()
        .optional()
        .describe(
          "Viewers, alerts and the search index get an error's type, and not its message, code, causes or stack. Default: `false`",
        ),
    })
    .prefault({})
    .describe("What viewers and alerts do not get"),
  metrics: z
    .strictObject({
      requireToken: z
        .boolean()
        .optional()
        .describe(
          "Whether `/metrics` needs a token. Default: `false`, or `true` once a token's or a group's role is limited to some vhosts or queues",
        ),
    })
    .prefault({})
    .describe("The Prometheus metrics"),
  logLevel: z
    .enum(["debug", "info", "warn", "error", "silent"])
    .default("info")
    .describe("How much the service logs. `debug` adds every GET request"),
  alerts: z
    .preprocess((section) => section ?? {}, alertsSchema)
    .prefault({})
    .describe("When alerts start and end, and where they are sent"),
});

export type Config = z.output<typeof configSchema>;

/** `/metrics` names every queue, so by default it needs a token as soon as somebody may see only some of them. */
export function metricsNeedToken(config: Config): boolean {
  return config.metrics.requireToken ?? hasLimitedRoles(config);
}

/** Whether the config has anything for sharing the service between teams. Tokens for every queue do not count. */
export function isSetUpForTeams(config: Config): boolean {
  const { sso, approvals, requireReason } = config;
  return hasLimitedRoles(config) || sso !== undefined || approvals.length > 0 || requireReason.length > 0;
}

function hasLimitedRoles({ tokens, sso }: Config): boolean {
  return [...tokens.flatMap(grantsOf), ...(sso?.groups ?? [])].some((grant) => !covers(grant, { vhost: null }));
}
