import { z } from "zod";
import { scopeKeys } from "../auth/scope-schema.js";
import { parseDuration } from "../duration.js";
import { messageOf } from "../errors.js";

// No message here quotes a channel's URL, key or password: they are secrets.

export const SEVERITIES = ["warning", "error", "critical"] as const;

export type AlertSeverity = (typeof SEVERITIES)[number];

/** Written with its unit, such as "5m". Parsed, it is milliseconds. */
const anyDuration = z.unknown().transform((value, context): number => {
  try {
    return parseDuration(value, "It");
  } catch (error) {
    context.addIssue({ code: "custom", message: messageOf(error) });
    return z.NEVER;
  }
});

function duration(preset: string): z.ZodPrefault<z.ZodType<number, unknown>> {
  return anyDuration.prefault(preset);
}

const timespan = (preset: string): ReturnType<typeof duration> =>
  duration(preset).refine((ms) => ms > 0 && ms <= 86_400_000, "It must be more than 0s and at most 24h.");

const count = z.number().int().min(0);

/** Queue names, in which `*` stands for any text. */
const names = z.array(z.string().min(1).max(255));

/** A rule is written as `false`, `true` or its settings. Naming it turns it on. */
function rule<Shape extends z.ZodRawShape>(
  preset: { on: boolean; for: string; severity: AlertSeverity },
  shape: Shape,
) {
  const settings = z.strictObject({
    enabled: z.boolean().default(true).describe("`false` turns the rule off"),
    for: duration(preset.for).describe("How long the condition must hold before the alert starts"),
    severity: z.enum(SEVERITIES).default(preset.severity).describe("The alert's severity"),
    ...shape,
  });
  const expand = (value: unknown): unknown => (typeof value === "boolean" ? { enabled: value } : (value ?? {}));
  return z.preprocess(expand, settings).prefault(preset.on);
}

const scope = {
  queues: names.default(["*"]).describe("Names or patterns of the queues that the rule covers"),
  ignore: names.default([]).describe("Names or patterns of queues that the rule leaves out"),
};

/** Other settings for some queues. `thresholds` are those of the rule's own settings that may differ. */
function overrides<Shape extends z.ZodRawShape>(thresholds: Shape) {
  const override = z.strictObject({
    ...scopeKeys,
    enabled: z.boolean().optional().describe("`false` turns the rule off for these queues. Default: the rule's"),
    for: anyDuration.optional().describe("How long the condition must hold in these queues. Default: the rule's"),
    severity: z.enum(SEVERITIES).optional().describe("The severity of these queues' alerts. Default: the rule's"),
    ...thresholds,
  });
  const hasScope = (given: object): boolean => "vhosts" in given || "queues" in given;
  return z
    .array(override.refine(hasScope, 'It must have "vhosts" or "queues", to say which queues it is for.'))
    .max(200)
    .default([])
    .describe(
      "Other settings for some queues. The first entry whose `vhosts` and `queues` match applies, and what it leaves out comes from the rule",
    );
}

const THRESHOLD = "The alert fires above this threshold";
const WITHIN = "The time that the rule looks back, at most `24h`";
const ABOVE = "The threshold for these queues. Default: the rule's";
const countOverrides = overrides({ above: count.optional().describe(ABOVE) });
const perSecond = z.number().positive();
const timesAcks = z.number().min(1);

const rulesSchema = z.strictObject({
  open: rule(
    { on: true, for: "0s", severity: "error" },
    { ...scope, above: count.default(0).describe(THRESHOLD), overrides: countOverrides },
  ).describe("Fires for a DLQ with more than `above` open dead letters, in the broker and the archive together"),
  rate: rule(
    { on: false, for: "0s", severity: "error" },
    {
      ...scope,
      above: count.default(100).describe(THRESHOLD),
      within: timespan("5m").describe(WITHIN),
      overrides: countOverrides,
    },
  ).describe("Fires for a DLQ that got more than `above` dead letters `within` a time"),
  age: rule(
    { on: false, for: "0s", severity: "warning" },
    {
      ...scope,
      above: duration("24h").describe(THRESHOLD),
      overrides: overrides({ above: anyDuration.optional().describe(ABOVE) }),
    },
  ).describe("Fires for a DLQ whose oldest open dead letter is older than `above`"),
  newGroup: rule(
    { on: false, for: "0s", severity: "warning" },
    { ...scope, within: timespan("1h").describe(WITHIN), overrides: overrides({}) },
  ).describe("Fires for a failure group with open dead letters that the archive first saw `within` a time"),
  requeueStorm: rule(
    { on: false, for: "1m", severity: "error" },
    {
      ...scope,
      perSecond: perSecond.default(10).describe("The least redeliveries a second"),
      timesAcks: timesAcks.default(10).describe("The least redeliveries for each ack"),
      overrides: overrides({
        perSecond: perSecond
          .optional()
          .describe("The least redeliveries a second for these queues. Default: the rule's"),
        timesAcks: timesAcks
          .optional()
          .describe("The least redeliveries for each ack in these queues. Default: the rule's"),
      }),
    },
  ).describe(
    "Fires for a work queue that redelivers at least `perSecond` messages a second, and `timesAcks` times as many as are acked",
  ),
  noConsumer: rule(
    { on: false, for: "5m", severity: "error" },
    { ...scope, above: count.default(0).describe(THRESHOLD), overrides: countOverrides },
  ).describe("Fires for a work queue with more than `above` ready messages and no consumer"),
  stuck: rule({ on: false, for: "5m", severity: "error" }, { ...scope, overrides: overrides({}) }).describe(
    "Fires for a quorum queue with dead letters that it cannot hand on (`messages_dlx`)",
  ),
  brokerUnreachable: rule({ on: true, for: "1m", severity: "critical" }, {}).describe(
    "Fires for a vhost with no answer over AMQP, or from a management API that was configured or has answered before. Once resolved, it names the broker if AMQP was down at any point",
  ),
  archiveUnreachable: rule({ on: true, for: "1m", severity: "critical" }, {}).describe(
    "Fires for an archive that cannot be read or written",
  ),
  readingStopped: rule({ on: true, for: "0s", severity: "critical" }, {}).describe(
    "Fires for a DLQ that the service has stopped reading after failed attempts, until an operator resumes it",
  ),
  approval: rule({ on: true, for: "0s", severity: "warning" }, {}).describe(
    "Fires for a change that waits for an approval. It is never sent to PagerDuty, and ends without `resolveAfter`",
  ),
});

export const RULE_NAMES = rulesSchema.keyof().options;

const secretUrl = z.string().refine((text) => {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  return url !== undefined && /^https?:$/.test(url.protocol) && url.username === "" && url.password === "";
}, "It must be an http:// or https:// URL, without a user or password.");

const channel = {
  name: z
    .string()
    .regex(/^[\w.-]{1,64}$/, 'It must be up to 64 letters, digits, ".", "-" or "_".')
    .optional()
    .describe("Stands for the channel in logs, metrics and the API, so each needs its own. Default: its type"),
  minSeverity: z
    .enum(SEVERITIES)
    .default("warning")
    .describe("The channel gets only alerts that are at least this severe"),
  ...scopeKeys,
  outages: z
    .boolean()
    .default(true)
    .describe("Whether the channel is told when the archive, or one of the channel's vhosts, is unreachable"),
};

const TYPE = "The kind of channel: `slack`, `teams`, `email`, `pagerduty` or `webhook`";

const httpChannel = {
  ...channel,
  url: secretUrl.describe(
    "Where to send: Slack's incoming webhook, the Workflows webhook of Teams, PagerDuty's Events API v2 endpoint for your region, or your own receiver",
  ),
};

const address = z
  .email({ pattern: z.regexes.html5Email, error: 'It must be one address, such as "ops@example.com", without a name.' })
  .max(254);

const emailChannel = z
  .strictObject({
    type: z.literal("email").describe(TYPE),
    ...channel,
    host: z
      .string()
      .regex(
        /^(?:[\w.-]{1,253}|[\da-f]*:[\da-f]*:[\da-f:.]+)$/i,
        "It must be a host name or an IP address, without a scheme or a port.",
      )
      .describe("The SMTP server's name or address"),
    port: z
      .number()
      .int()
      .min(1)
      .max(65_535)
      .optional()
      .describe("The SMTP server's port. Default: 587, 465 or 25, by `tls`"),
    tls: z
      .enum(["starttls", "implicit", "none"])
      .default("starttls")
      .describe(
        "`starttls` sends nothing unless the server upgrades the connection. `implicit` uses TLS from the start. `none` is for a local relay. The certificate is always checked",
      ),
    user: z
      .string()
      .min(1)
      .optional()
      .describe("The user for the SMTP server's login. A login is refused with `tls: none`"),
    password: z.string().min(1).optional().describe("The password for the SMTP server's login"),
    from: address.describe("The sender's address, without a name"),
    to: z
      .preprocess((given) => (typeof given === "string" ? [given] : given), z.array(address).min(1).max(50))
      .describe("One address, or a list of up to 50, without names"),
  })
  .refine(
    ({ user, password }) => (user === undefined) === (password === undefined),
    'Give both "user" and "password", or neither.',
  )
  .refine(
    ({ user, tls }) => user === undefined || tls !== "none",
    'A login needs TLS, or the password would be sent in the clear. Set "tls" to "starttls" or "implicit".',
  );

const channelSchema = z
  .discriminatedUnion("type", [
    z.strictObject({ type: z.literal("slack").describe(TYPE), ...httpChannel }),
    z.strictObject({ type: z.literal("teams").describe(TYPE), ...httpChannel }),
    emailChannel,
    z.strictObject({
      type: z.literal("pagerduty").describe(TYPE),
      ...httpChannel,
      routingKey: z
        .string()
        .regex(/^\S{32}$/, "It must be the 32 characters of an Events API v2 integration key.")
        .describe("The integration key, of 32 characters"),
    }),
    z.strictObject({
      type: z.literal("webhook").describe(TYPE),
      ...httpChannel,
      secret: z
        .string()
        .regex(
          /^(?:whsec_)?(?:[A-Za-z0-9+/]{4}){8,}(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/,
          'It must be 24 or more random bytes in base64. Make one with "openssl rand -base64 32".',
        )
        .describe(
          "The key that signs requests: 24 or more random bytes in base64, with or without the prefix `whsec_`",
        ),
    }),
  ])
  .transform((settings) => ({ ...settings, name: settings.name ?? settings.type }));

/** The config file's `alerts` section. Durations come out as milliseconds. */
export const alertsSchema = z.strictObject({
  channels: z
    .array(channelSchema)
    .max(200)
    .refine(
      (channels) => new Set(channels.map(({ name }) => name)).size === channels.length,
      'Two channels have the same name. Give each its own "name".',
    )
    .default([])
    .describe("Where alerts are sent"),
  rules: rulesSchema
    .prefault({})
    .describe("Each rule is written as `true`, `false` or its settings. Giving settings turns it on"),
  ignore: names
    .default([])
    .describe("Names or patterns of queues that every rule but `readingStopped` and `approval` leaves out"),
  resolveAfter: duration("1m").describe(
    "How long a condition must be seen to be over before its alert ends. Keep it above the ten seconds by which the broker's counts lag",
  ),
  storm: z
    .strictObject({
      max: count.default(5).describe("The most alerts that a rule sends one by one"),
      within: timespan("10m").describe("The time in which they are counted, at most `24h`"),
    })
    .prefault({})
    .describe("Past `max` alerts of one rule `within` a time, the rest are sent as one summary"),
  look: z
    .boolean()
    .default(true)
    .describe(
      "Whether to read the first 100 messages of a DLQ that is not archived when its alert starts, to name the top failure",
    ),
});

export type AlertsConfig = z.output<typeof alertsSchema>;
export type ChannelConfig = AlertsConfig["channels"][number];
export type EmailChannelConfig = Extract<ChannelConfig, { type: "email" }>;
export type HttpChannelConfig = Exclude<ChannelConfig, EmailChannelConfig>;
export type RulesConfig = AlertsConfig["rules"];
export type RuleName = keyof RulesConfig;
